#include "backends/opencl/lowering.h"
#include "backends/opencl/tuning/tuning_target.h"
#include "tests/support/models.h"

#include <gtest/gtest.h>

namespace placelens::test {
namespace {

TEST(OpenClLoweringTest, ElementWiseRowLimitsOpsetsAndAttributes)
{
    const auto graph = makeGraph("g (float[4] a, float[4] b) => (bool[4] y) { y = Less(a, b) }");
    const opencl::GpuSetup setup{&opencl::getDefaultTuningTarget(), {1024, 1 << 20, 65536, 8}};
    const opencl::Lowering lowering(*graph, setup);
    Node node = graph->nodes[0];
    EXPECT_TRUE(lowering.lowerSteps({&node, 1}).has_value());

    node.attributes.set("broadcast", std::int64_t{1});
    EXPECT_EQ(lowering.lowerSteps({&node, 1}).error_or(Rejection()).toString(),
              "PlaceLens does not implement this attribute of Less (broadcast=1)");

    node.opset = 6;
    EXPECT_EQ(lowering.lowerSteps({&node, 1}).error_or(Rejection()).toString(),
              "PlaceLens implements Less for opsets 7 to 29 (opset 6)");
}

} // namespace
} // namespace placelens::test
