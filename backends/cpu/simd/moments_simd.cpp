#include "backends/cpu/simd/moments.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/moments_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

HWY_FLATTEN Moments computeMomentsOfRow(const float* row, std::int64_t columnCount)
{
    const auto sampleCount = static_cast<double>(columnCount);
    const double mean = sumRow(row, columnCount) / sampleCount;
    return {sampleCount, mean, sumSquaredDeviations(row, columnCount, SplitFloat(mean))};
}

/// Uses the corrected two-pass algorithm: the sum of the deviations from a rounded mean gives that mean's error.
template <typename ColumnChunk>
HWY_INLINE void mergeBlockMoments(SourceMatrix block, std::int64_t rowCount, ColumnChunk chunk, Moments* moments)
{
    Vector sum = broadcastFloat(0);
    for (std::int64_t row = 0; row < rowCount; ++row)
        sum = hn::Add(sum, chunk.load(block.getRow(row)));
    const Vector mean = hn::Div(sum, broadcastFloat(static_cast<float>(rowCount)));
    Vector residual = broadcastFloat(0);
    Vector sumOfSquares = broadcastFloat(0);
    for (std::int64_t row = 0; row < rowCount; ++row) {
        const Vector deviation = hn::Sub(chunk.load(block.getRow(row)), mean);
        residual = hn::Add(residual, deviation);
        sumOfSquares = hn::MulAdd(deviation, deviation, sumOfSquares);
    }

    std::array<std::array<float, kLanes>, 3> lanes{};
    hn::StoreU(mean, kTag, lanes[0].data());
    hn::StoreU(residual, kTag, lanes[1].data());
    hn::StoreU(sumOfSquares, kTag, lanes[2].data());
    const auto sampleCount = static_cast<double>(rowCount);
    for (std::size_t lane = 0; lane < chunk.laneCount; ++lane) {
        const double correction = lanes[1][lane] / sampleCount;
        moments[lane].merge(
            {sampleCount, lanes[0][lane] + correction, std::max(lanes[2][lane] - correction * lanes[1][lane], 0.0)});
    }
}

HWY_FLATTEN void computeMomentsOfColumns(SourceMatrix input, Extent extent, Moments* moments)
{
    constexpr std::int64_t kBlockRowCount = 64; // Keeps a block cached for the second pass; bounds rounding error.
    std::fill_n(moments, extent.columnCount, Moments());
    for (std::int64_t row = 0; row < extent.rowCount; row += kBlockRowCount) {
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            mergeBlockMoments(input.getSubmatrix(row, 0), std::min(kBlockRowCount, extent.rowCount - row), chunk,
                              moments + chunk.column);
        });
    }
}

HWY_FLATTEN void applyAffineToRows(SourceMatrix input, SourceMatrix mean, SourceMatrix factor, SourceMatrix bias,
                                   TargetMatrix output, Extent extent)
{
    for (std::int64_t row = 0; row < extent.rowCount; ++row) {
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            const Vector deviation = hn::Sub(chunk.load(input.getRow(row)), chunk.load(mean, row));
            chunk.store(hn::MulAdd(deviation, chunk.load(factor, row), chunk.load(bias, row)), output.getRow(row));
        });
    }
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(computeMomentsOfRow);
HWY_EXPORT(computeMomentsOfColumns);
HWY_EXPORT(applyAffineToRows);

Moments computeRowMoments(const float* row, std::int64_t columnCount)
{
    return HWY_DYNAMIC_DISPATCH(computeMomentsOfRow)(row, columnCount);
}

void computeColumnMoments(SourceMatrix input, Extent extent, Moments* moments)
{
    HWY_DYNAMIC_DISPATCH(computeMomentsOfColumns)(input, extent, moments);
}

void applyChannelAffine(SourceMatrix input, SourceMatrix mean, SourceMatrix factor, SourceMatrix bias,
                        TargetMatrix output, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(applyAffineToRows)(input, mean, factor, bias, output, extent);
}

} // namespace placelens::cpu
#endif
