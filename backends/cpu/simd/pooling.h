#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace placelens::cpu {

/// The input range that one pooling window covers along one axis.
struct PoolSpan
{
    std::int64_t firstIndex = 0; // Input index of the first in-bounds tap.
    std::int64_t tapCount = 0;   // Number of in-bounds taps.
    std::int64_t divisor = 0;    // Number of taps that AveragePool divides by.
};

/// Layout for pooling a channels-last image of depth × height × width. Strides are in floats.
struct PoolLayout
{
    std::int64_t channelCount = 1;
    std::array<std::int64_t, 3> pixelStrides{};
    std::array<std::int64_t, 3> tapStrides{};
    std::int64_t tapCount = 1;
    bool isAverage = false;
};

/// Computes one pixel of `result` for each of `widthSpans`. Propagates any NaN in a window.
void poolPixels(const PoolLayout& layout, const float* image, PoolSpan depthSpan, PoolSpan heightSpan,
                std::span<const PoolSpan> widthSpans, float* result);

} // namespace placelens::cpu
