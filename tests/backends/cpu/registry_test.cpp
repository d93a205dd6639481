#include "backends/cpu/kernel_factory.h"
#include "tests/support/models.h"

#include <gtest/gtest.h>

namespace placelens::test {
namespace {

TEST(CpuRegistryTest, RegistrationLimitsOpsetsAndAttributes)
{
    const auto graph = makeGraph("g (float[4] x) => (float[4] y) { y = Elu<alpha = 0.5>(x) }");
    Node node = graph->nodes[0];
    EXPECT_TRUE(cpu::supportsSteps(*graph, {&node, 1}));

    node.opset = 1000;
    EXPECT_FALSE(cpu::supportsSteps(*graph, {&node, 1}));

    node = graph->nodes[0];
    node.attributes.set("alph", 1.0F);
    EXPECT_FALSE(cpu::supportsSteps(*graph, {&node, 1}));
}

} // namespace
} // namespace placelens::test
