#include "tests/backends/cpu/checked_run.h"
#include "tests/support/errors.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

TEST(GatherElementsTest, OutOfRangeErrorGivesFirstInvalidIndexAndAxisSize)
{
    const auto graph = makeGraph(R"(g (float[2,3] x) => (float[2,2] y) <int64[2,2] indices = {-3, 2, -4, 3}> {
        y = GatherElements<axis = 1>(x, indices) })");
    EXPECT_THAT(captureErrorMessage([&] { runAndVerifyOnCpu(graph); }),
                testing::HasSubstr("index -4 is out of range for an axis of size 3"));
}

} // namespace
} // namespace placelens::test
