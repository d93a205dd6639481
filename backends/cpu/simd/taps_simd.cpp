#include "backends/cpu/simd/taps.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/taps_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

/// A tile's accumulators and one weight per vector fit in 16 registers.
constexpr std::int64_t kTilePixelCount = 4;
constexpr std::int64_t kTileVectorCount = 3;

template <bool IsDepthwise, std::int64_t PixelCount, std::int64_t VectorCount>
HWY_INLINE void convolveTile(const TapFilters& filters, const TapRun& run, const float* input, float* result,
                             std::int64_t firstFilter)
{
    std::array<std::int64_t, VectorCount> channelOffsets{};
    std::array<std::array<Vector, VectorCount>, PixelCount> sums;
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < PixelCount * VectorCount; ++i) {
        const std::int64_t filter = firstFilter + i % VectorCount * kLanes;
        channelOffsets[i % VectorCount] = IsDepthwise ? filter : filter / kLanes * filters.channelsPerGroup;
        sums[i / VectorCount][i % VectorCount] = hn::LoadU(kTag, filters.bias + filter);
    }

    for (std::int64_t row = 0; row < run.tapExtent.rowCount; ++row) {
        const float* tap = input + run.firstInputOffset + row * filters.tapRowStride;
        const float* weights = filters.weights + run.firstWeightOffset + row * filters.weightRowStride + firstFilter;
        for (std::int64_t column = 0; column < run.tapExtent.columnCount; ++column, tap += filters.tapColumnStride) {
            for (std::int64_t channel = 0; channel < (IsDepthwise ? 1 : filters.channelsPerGroup);
                 ++channel, weights += filters.filterCount) {
#pragma GCC unroll 12
                for (std::int64_t i = 0; i < PixelCount * VectorCount; ++i) {
                    const float* x =
                        tap + channel + i / VectorCount * filters.pixelStride + channelOffsets[i % VectorCount];
                    Vector& sum = sums[i / VectorCount][i % VectorCount];
                    sum = hn::MulAdd(IsDepthwise ? hn::LoadU(kTag, x) : broadcastFloat(*x),
                                     hn::LoadU(kTag, weights + i % VectorCount * kLanes), sum);
                }
            }
        }
    }

#pragma GCC unroll 12
    for (std::int64_t i = 0; i < PixelCount * VectorCount; ++i)
        hn::StoreU(sums[i / VectorCount][i % VectorCount], kTag,
                   result + i / VectorCount * filters.filterCount + firstFilter + i % VectorCount * kLanes);
}

template <bool IsDepthwise, std::int64_t PixelCount>
void convolvePixels(const TapFilters& sourceFilters, const TapRun& sourceRun, const float* input, float* result,
                    std::int64_t firstFilter, std::int64_t endFilter)
{
    // The local copies cannot alias `result` and stay in registers.
    const TapFilters filters = sourceFilters;
    const TapRun run = sourceRun;
    // Split four vectors as 2 + 2, because a single vector cannot saturate the FMA units.
    for (; endFilter - firstFilter >= kTileVectorCount * kLanes && endFilter - firstFilter != 4 * kLanes;
         firstFilter += kTileVectorCount * kLanes)
        convolveTile<IsDepthwise, PixelCount, kTileVectorCount>(filters, run, input, result, firstFilter);
    for (; endFilter - firstFilter >= 2 * kLanes; firstFilter += 2 * kLanes)
        convolveTile<IsDepthwise, PixelCount, 2>(filters, run, input, result, firstFilter);
    // The last vector may overlap the previous vector.
    for (; firstFilter < endFilter; firstFilter += kLanes)
        convolveTile<IsDepthwise, PixelCount, 1>(filters, run, input, result,
                                                 std::min(firstFilter, endFilter - kLanes));
}

template <bool IsDepthwise, std::int64_t... Index>
constexpr auto makePixelKernels(std::integer_sequence<std::int64_t, Index...> /*indices*/)
{
    return std::array{&convolvePixels<IsDepthwise, Index + 1>...};
}

void convolveEachRun(const TapFilters& filters, std::span<const TapRun> runs, const float* input, float* result,
                     std::int64_t firstFilter, std::int64_t endFilter)
{
    constexpr auto kPixelIndices = std::make_integer_sequence<std::int64_t, kTilePixelCount>();
    const auto kernels =
        filters.isDepthwise ? makePixelKernels<true>(kPixelIndices) : makePixelKernels<false>(kPixelIndices);
    for (const TapRun& run : runs) {
        for (std::int64_t pixelOffset = 0; pixelOffset < run.pixelCount;) {
            const std::int64_t remainingPixelCount = run.pixelCount - pixelOffset;
            const std::int64_t pixelCount = remainingPixelCount == kTilePixelCount + 1
                                                ? kTilePixelCount - 1
                                                : std::min(remainingPixelCount, kTilePixelCount);
            kernels[static_cast<std::size_t>(pixelCount - 1)](filters, run, input + pixelOffset * filters.pixelStride,
                                                              result, firstFilter, endFilter);
            result += pixelCount * filters.filterCount;
            pixelOffset += pixelCount;
        }
    }
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(convolveEachRun);

void convolveRuns(const TapFilters& filters, std::span<const TapRun> runs, const float* input, float* result,
                  std::int64_t firstFilter, std::int64_t endFilter)
{
    HWY_DYNAMIC_DISPATCH(convolveEachRun)(filters, runs, input, result, firstFilter, endFilter);
}

} // namespace placelens::cpu
#endif
