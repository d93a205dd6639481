#pragma once

#include "core/base/time.h"

#include <span>

namespace placelens {

/// The ratio of two latencies, with a two-sided 95% confidence interval.
struct TimeRatio
{
    double ratio = 1;
    double lowerBound = 1;
    double upperBound = 1;
};

/// The minimum number of pairs for which an interval between two of the pairs' ratios has 95% confidence.
inline constexpr std::size_t kMinPairCount = 6;

/// Estimates the median of `candidateTimes[i] / baselineTimes[i]`, whose pairs were timed back to back. The interval is
/// distribution-free. With fewer than kMinPairCount pairs, it is the range of the ratios and has a lower confidence.
/// The spans must have the same, non-zero size.
TimeRatio estimatePairedRatio(std::span<const Microseconds> baselineTimes,
                              std::span<const Microseconds> candidateTimes);

} // namespace placelens
