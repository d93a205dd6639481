#include "core/profile/time_ratio.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

namespace placelens {
namespace {

TEST(TimeRatioTest, IntervalMatchesSignTestTable)
{
    // The published ranks, from 1, of the lower bound of a median's 95% confidence interval.
    for (const auto [pairCount, rank] : std::to_array<std::array<int, 2>>({{6, 1}, {10, 2}, {20, 6}, {100, 40}})) {
        std::vector<Microseconds> baselineTimes;
        std::vector<Microseconds> candidateTimes;
        for (int ratio = pairCount; ratio > 0; --ratio) {
            baselineTimes.emplace_back(1 + ratio % 7); // A drift that both times of a pair share.
            candidateTimes.push_back(ratio * baselineTimes.back());
        }
        const TimeRatio estimate = estimatePairedRatio(baselineTimes, candidateTimes);
        EXPECT_EQ(estimate.lowerBound, rank);
        EXPECT_EQ(estimate.upperBound, pairCount + 1 - rank);
        EXPECT_EQ(std::floor(estimate.ratio), pairCount / 2);
    }
}

} // namespace
} // namespace placelens
