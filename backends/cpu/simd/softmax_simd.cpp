#include "backends/cpu/simd/softmax.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/softmax_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

constexpr float kNegativeInfinity = -std::numeric_limits<float>::infinity();

/// Stores exp(logits − maximum) in `weights`, and returns their sum. The sum propagates a NaN that hn::Max drops.
HWY_INLINE float exponentiateRow(const float* logits, Vector maximum, float* weights, std::int64_t columnCount)
{
    constexpr std::int64_t kBlockColumnCount = 64 * kLanes; // 64 terms per lane bound the float32 rounding error.
    double totalSum = 0;
    for (std::int64_t firstColumn = 0; firstColumn < columnCount; firstColumn += kBlockColumnCount) {
        Vector sum = broadcastFloat(0);
        forEachChunk(std::min(kBlockColumnCount, columnCount - firstColumn), [&](auto chunk) HWY_ATTR {
            const Vector weight = computeVectorExp(hn::Sub(chunk.load(logits + firstColumn), maximum));
            sum = hn::Add(sum, chunk.padLanes(weight, 0));
            chunk.store(weight, weights + firstColumn);
        });
        totalSum += hn::ReduceSum(kTag, sum);
    }
    return static_cast<float>(totalSum);
}

/// For an exact weight, which is 0 or 1, multiplying by the reciprocal of `sum` is as accurate as dividing.
HWY_INLINE void normalizeWeights(float* weights, float sum, std::int64_t columnCount)
{
    const Vector reciprocal = broadcastFloat(1 / sum);
    forEachChunk(columnCount,
                 [&](auto chunk) HWY_ATTR { chunk.store(hn::Mul(chunk.load(weights), reciprocal), weights); });
}

HWY_FLATTEN void applyMaskedSoftmax(const SoftmaxTerms& sourceTerms, TargetMatrix scores, Extent extent)
{
    const SoftmaxTerms terms = sourceTerms; // The local copy cannot alias `scores` and stays in registers.
    for (std::int64_t rowIndex = 0; rowIndex < extent.rowCount; ++rowIndex) {
        float* row = scores.getRow(rowIndex);
        Vector maximum = broadcastFloat(kNegativeInfinity);
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            Vector x = hn::Mul(chunk.load(row), broadcastFloat(terms.scale));
            if (terms.condition.data) {
                const auto isFalse = chunk.computeZeroMask(terms.condition.getRow(rowIndex));
                x = hn::IfThenElse(terms.keepsWhereTrue ? isFalse : hn::Not(isFalse), broadcastFloat(terms.fillValue),
                                   x);
            }
            if (terms.mask.data)
                x = hn::MulAdd(chunk.load(terms.mask.getRow(rowIndex)), broadcastFloat(terms.maskScale), x);
            maximum = hn::Max(maximum, chunk.padLanes(x, kNegativeInfinity));
            chunk.store(x, row);
        });
        const float sum = exponentiateRow(row, hn::MaxOfLanes(kTag, maximum), row, extent.columnCount);
        if (terms.zeroesNan && std::isnan(sum))
            std::fill_n(row, extent.columnCount, 0.0F);
        else
            normalizeWeights(row, sum, extent.columnCount);
    }
}

HWY_FLATTEN void computeSoftmaxOfRows(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog)
{
    for (std::int64_t rowIndex = 0; rowIndex < extent.rowCount; ++rowIndex) {
        const float* logits = input.getRow(rowIndex);
        float* result = output.getRow(rowIndex);
        Vector maximum = broadcastFloat(kNegativeInfinity);
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            maximum = hn::Max(maximum, chunk.padLanes(chunk.load(logits), kNegativeInfinity));
        });
        maximum = hn::MaxOfLanes(kTag, maximum);
        const float sum = exponentiateRow(logits, maximum, result, extent.columnCount);
        if (!isLog) {
            normalizeWeights(result, sum, extent.columnCount);
            continue;
        }
        const Vector logSum = broadcastFloat(std::log(sum));
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            chunk.store(hn::Sub(hn::Sub(chunk.load(logits), maximum), logSum), result);
        });
    }
}

/// Uses std::log, because hn::Log does not propagate NaN.
HWY_INLINE Vector computeLogarithms(Vector x)
{
    std::array<float, kLanes> lanes{};
    hn::StoreU(x, kTag, lanes.data());
    for (float& lane : lanes)
        lane = std::log(lane);
    return hn::LoadU(kTag, lanes.data());
}

HWY_FLATTEN void computeSoftmaxOfColumns(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog)
{
    forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
        Vector maximum = broadcastFloat(kNegativeInfinity);
        for (std::int64_t row = 0; row < extent.rowCount; ++row)
            maximum = hn::Max(maximum, chunk.load(input.getRow(row)));
        DoubleSums sums;
        for (std::int64_t row = 0; row < extent.rowCount; ++row) {
            const Vector shiftedLogits = hn::Sub(chunk.load(input.getRow(row)), maximum);
            const Vector weight = computeVectorExp(shiftedLogits);
            sums.add(weight);
            chunk.store(isLog ? shiftedLogits : weight, output.getRow(row));
        }
        const Vector normalizer =
            isLog ? computeLogarithms(sums.toFloats()) : hn::Div(broadcastFloat(1), sums.toFloats());
        for (std::int64_t row = 0; row < extent.rowCount; ++row) {
            const Vector x = chunk.load(output.getRow(row));
            chunk.store(isLog ? hn::Sub(x, normalizer) : hn::Mul(x, normalizer), output.getRow(row));
        }
    });
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(applyMaskedSoftmax);
HWY_EXPORT(computeSoftmaxOfRows);
HWY_EXPORT(computeSoftmaxOfColumns);

void applySoftmax(const SoftmaxTerms& terms, TargetMatrix scores, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(applyMaskedSoftmax)(terms, scores, extent);
}

void computeRowSoftmax(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog)
{
    HWY_DYNAMIC_DISPATCH(computeSoftmaxOfRows)(input, output, extent, isLog);
}

void computeColumnSoftmax(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog)
{
    HWY_DYNAMIC_DISPATCH(computeSoftmaxOfColumns)(input, output, extent, isLog);
}

} // namespace placelens::cpu
#endif
