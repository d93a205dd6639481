#include "core/report/run_description.h"

#include <gtest/gtest.h>

namespace placelens::test {
namespace {

std::string describeGain(TimeRatio againstCpu, TimeRatio againstDefault)
{
    Report report;
    report.measuredBaselines = {{MeasuredBaseline::Kind::CpuOnly, {}, againstCpu},
                                {MeasuredBaseline::Kind::RuntimeDefault, {}, againstDefault}};
    return describePlanGain(report);
}

TEST(PlanGainTest, ClaimsAGainOnlyOverTheFastestBaselineAndBeyondNoise)
{
    EXPECT_EQ(describeGain({0.5, 0.4, 0.6}, {0.8, 0.7, 0.9}),
              "The plan takes 20% less time than the runtime's default placement, which is the fastest baseline.");
    EXPECT_EQ(describeGain({1.5, 1.4, 1.6}, {0.1, 0.1, 0.1}),
              "The plan gains nothing: it takes 1.50× the time of the CPU alone.");
    EXPECT_EQ(describeGain({0.9, 0.7, 1.1}, {0.1, 0.1, 0.1}), "The plan gains nothing: the CPU alone is as fast.");
    EXPECT_EQ(describeGain({0.99, 0.99, 0.995}, {0.1, 0.1, 0.1}), "The plan gains nothing: the CPU alone is as fast.");
}

} // namespace

} // namespace placelens::test
