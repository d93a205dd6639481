#pragma once

#include "backends/cpu/simd/matrix.h"

#include <span>

// A channels-last convolution in which each vector of filters reads distinct input channels: depthwise or small-group.
// Padding taps are skipped, so no padded copy of the input is needed.

namespace placelens::cpu {

/// Weights and layout of a depthwise or small-group convolution. Strides are in floats.
struct TapFilters
{
    const float* weights = nullptr; // Layout: tap × channel in group × filter.
    const float* bias = nullptr;
    std::int64_t filterCount = 0;
    std::int64_t channelsPerGroup = 1; // Input channels per group.
    bool isDepthwise = true;           // If false, each group has one vector of filters.
    std::int64_t weightRowStride = 0;
    std::int64_t tapRowStride = 0; // This stride and the next two index the input.
    std::int64_t tapColumnStride = 0;
    std::int64_t pixelStride = 0;
};

/// Consecutive pixels of an output row whose windows have the same in-bounds taps.
struct TapRun
{
    std::int64_t pixelCount = 0;
    Extent tapExtent;
    std::int64_t firstInputOffset = 0; // Input offset of the first pixel's first tap.
    std::int64_t firstWeightOffset = 0;
};

/// Computes the filters [firstFilter, endFilter), which must fill at least one vector. The outputs of `runs` must be
/// consecutive.
void convolveRuns(const TapFilters& filters, std::span<const TapRun> runs, const float* input, float* result,
                  std::int64_t firstFilter, std::int64_t endFilter);

} // namespace placelens::cpu
