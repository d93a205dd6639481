#include "backends/cpu/simd/rows.h"

#include "backends/cpu/simd/targets.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/rows_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

HWY_FLATTEN RowStatistics normalizeRowLanes(const RowNorm& sourceNorm, const float* input, void* output)
{
    const RowNorm norm = sourceNorm; // The local copy cannot alias `output` and stays in registers.
    const auto elementCount = static_cast<double>(norm.columnCount);
    const double mean = norm.subtractsMean ? sumRow(input, norm.columnCount) / elementCount : 0;
    const SplitFloat splitMean(mean);
    const double variance = sumSquaredDeviations(input, norm.columnCount, splitMean) / elementCount;
    const float stdDev = std::sqrt(static_cast<float>(variance) + norm.epsilon);

    const hn::Rebind<hwy::bfloat16_t, Tag> bf16Tag;
    forEachChunk(norm.columnCount, [&](auto chunk) HWY_ATTR {
        const Vector normalizedValues = hn::Div(splitMean.subtractFrom(chunk.load(input)), broadcastFloat(stdDev));
        __builtin_prefetch(input + norm.columnCount + chunk.column); // Prefetches the next row.
        // The default bias is -0, the only addend that preserves the sign of a zero.
        const Vector result = hn::MulAdd(normalizedValues, chunk.load(norm.scale),
                                         norm.bias ? chunk.load(norm.bias) : broadcastFloat(-0.0F));
        if (norm.hasBf16Output)
            hn::StoreN(hn::DemoteTo(bf16Tag, result), bf16Tag, static_cast<hwy::bfloat16_t*>(output) + chunk.column,
                       chunk.laneCount);
        else
            chunk.store(result, static_cast<float*>(output));
    });
    return {static_cast<float>(mean), 1 / stdDev};
}

HWY_FLATTEN void rotateRowLanes(const float* x, const float* cos, const float* sin, float* output,
                                std::int64_t halfSize, std::int64_t secondAngleOffset)
{
    forEachChunk(halfSize, [&](auto chunk) HWY_ATTR {
        const Vector firstHalf = chunk.load(x);
        const Vector secondHalf = chunk.load(x + halfSize);
        chunk.store(hn::NegMulAdd(secondHalf, chunk.load(sin), hn::Mul(firstHalf, chunk.load(cos))), output);
        chunk.store(hn::MulAdd(firstHalf, chunk.load(sin + secondAngleOffset),
                               hn::Mul(secondHalf, chunk.load(cos + secondAngleOffset))),
                    output + halfSize);
    });
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(normalizeRowLanes);
HWY_EXPORT(rotateRowLanes);

RowStatistics normalizeRow(const RowNorm& norm, const float* input, void* output)
{
    return HWY_DYNAMIC_DISPATCH(normalizeRowLanes)(norm, input, output);
}

void rotateRow(const float* x, const float* cos, const float* sin, float* output, std::int64_t columnCount)
{
    HWY_DYNAMIC_DISPATCH(rotateRowLanes)(x, cos, sin, output, columnCount / 2, columnCount / 2);
}

void rotateHalves(const float* x, const float* cos, const float* sin, float* output, std::int64_t pairCount)
{
    HWY_DYNAMIC_DISPATCH(rotateRowLanes)(x, cos, sin, output, pairCount, 0);
}

} // namespace placelens::cpu
#endif
