#pragma once

#include "backends/runtime/interleaved_timing.h"
#include "core/profile/time_ratio.h"

#include <functional>
#include <optional>

namespace placelens {

/// When to stop timing candidates against a baseline.
struct RatioSampling
{
    /// Sampling stops once each confidence interval excludes 1 + this fraction or, if it is empty, is within ±1%.
    std::optional<double> slowdownThreshold;
    std::chrono::duration<double> budget{10}; // Slow candidates exceed it, to complete kMinPairCount rounds.
    std::size_t roundCount = 0;               // If not zero, replaces both conditions.
};

/// Whether `ratio` exceeds 1 + `threshold`, and its confidence interval excludes 1.
inline bool isSlowdownAbove(const TimeRatio& ratio, double threshold)
{
    return ratio.ratio > 1 + threshold && ratio.lowerBound > 1;
}

/// Warms up `candidates` and times them interleaved, until the ratio of each to the first is decided.
/// `probeContention` is called first and after each disturbed batch. See ExecutionProvider::isContended.
InterleavedTimes timeUntilDecided(std::span<const std::function<void()>> candidates, const RatioSampling& sampling,
                                  const std::function<bool()>& probeContention, const ProgressCallback& progress);

} // namespace placelens
