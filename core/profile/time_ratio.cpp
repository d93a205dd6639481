#include "core/profile/time_ratio.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <vector>

namespace placelens {
namespace {

/// The largest rank k for which P(X <= k) <= 2.5%, where X ~ Binomial(`sampleCount`, 1/2). Zero if there is none.
std::size_t findLowerRank(std::size_t sampleCount)
{
    const auto trialCount = static_cast<double>(sampleCount);
    double logProbability = -trialCount * std::numbers::ln2;
    double tailProbability = std::exp(logProbability);
    for (std::size_t rank = 0;; ++rank) {
        const auto successCount = static_cast<double>(rank);
        logProbability += std::log((trialCount - successCount) / (successCount + 1));
        tailProbability += std::exp(logProbability);
        if (tailProbability > 0.025)
            return rank;
    }
}

} // namespace

TimeRatio estimatePairedRatio(std::span<const Microseconds> baselineTimes, std::span<const Microseconds> candidateTimes)
{
    auto ratios =
        std::views::zip_transform(std::divides(), candidateTimes, baselineTimes) | std::ranges::to<std::vector>();
    std::ranges::sort(ratios);
    const std::size_t rank = findLowerRank(ratios.size());
    return {std::sqrt(ratios[(ratios.size() - 1) / 2] * ratios[ratios.size() / 2]), ratios[rank],
            ratios[ratios.size() - 1 - rank]};
}

} // namespace placelens
