#include "core/report/terminal_report.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

TEST(TerminalSummaryTest, OmitsPerOpErrorIfNoOpWasCompared)
{
    Report report;
    report.total.estimateError = 0.25;
    EXPECT_THAT(renderSummary(report),
                testing::AllOf(testing::HasSubstr("+25.0%"), testing::Not(testing::HasSubstr("per op"))));

    report.total.perOpError = 0;
    EXPECT_THAT(renderSummary(report), testing::HasSubstr("; 0.0% per op"));
}

} // namespace
} // namespace placelens::test
