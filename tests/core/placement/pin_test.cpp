#include "backends/ibm_z/nnpa_device.h"
#include "tests/support/errors.h"
#include "tests/support/z_model.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fnmatch.h>

#include <random>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kNamedChain = R"(g (float[4,8] x) => (float[] y) {
    ["/a/Relu"] a = Relu(x) ["/a/*"] b = Tanh(a) ["k=v"] c = Relu(b) y = Neg(c) })";

TEST(PinTest, MatchesByNameThenGlobIndexOrType)
{
    const auto graph = makeGraph(kNamedChain);
    EXPECT_THAT(matchNodes(*graph, "/a/*"), ElementsAre(1));
    EXPECT_THAT(matchNodes(*graph, "/?/*"), ElementsAre(0, 1));
    EXPECT_THAT(matchNodes(*graph, "type:Relu"), ElementsAre(0, 2));
    EXPECT_THAT(matchNodes(*graph, "index:3"), ElementsAre(3));
    EXPECT_EQ(parsePin("k=v=cpu"), (Pin{"k=v", Device::Cpu}));
    EXPECT_EQ(pinNode(*graph, 3, Device::Cpu).match, "index:3");
}

TEST(PinTest, GlobsMatchAsFnmatchDoes)
{
    constexpr auto kGlobTokens =
        std::to_array<std::string_view>({"a", "B", "1", "*", "*", "?", "[a1]", "[!a]", "[0-9]", "[]a]", "[[:upper:]]",
                                         "[", "]", "\\*", "\\a", ".", "\xc3\xa9"});
    constexpr auto kNameTokens = std::to_array<std::string_view>({"a", "B", "b", "1", "*", "[", "]", ".", "\xc3\xa9"});
    std::mt19937 random(1);
    const auto joinTokens = [&](std::span<const std::string_view> tokens) {
        std::string text;
        for (auto count = 1 + (random() % 3); count > 0; --count)
            text += tokens[random() % tokens.size()];
        return text;
    };
    Graph graph;
    graph.nodes.resize(300);
    for (Node& node : graph.nodes)
        node.opType = joinTokens(kNameTokens);
    for (int trial = 0; trial < 400; ++trial) {
        const std::string glob = joinTokens(kGlobTokens);
        std::vector<NodeId> expected;
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            if (::fnmatch(glob.c_str(), graph.nodes[node].opType.c_str(), 0) == 0)
                expected.push_back(node);
        }
        if (expected.empty())
            ASSERT_THAT(captureErrorMessage([&] { matchNodes(graph, "type:" + glob); }), HasSubstr("matches no op"))
                << glob;
        else
            ASSERT_EQ(matchNodes(graph, "type:" + glob), expected) << glob;
    }
}

TEST(PinTest, EachOfThousandsOfGlobsPinsItsOwnNode)
{
    constexpr std::size_t kNodeCount = 20'000;
    Graph graph;
    CostTable costs;
    costs.cpu.nodes.resize(kNodeCount);
    std::vector<Pin> pins;
    PinnedDevices expected(kNodeCount);
    for (NodeId node = 0; node < kNodeCount; ++node) {
        graph.nodes.push_back({.name = fmt::format("/layer.{}/Relu", node)});
        if (node % 3 != 0) {
            pins.push_back({fmt::format("*/layer.{}/*", node), Device::Cpu});
            expected[node] = Device::Cpu;
        }
    }
    EXPECT_EQ(resolvePins(graph, costs, pins), expected);
}

TEST(PinTest, LaterPinOverridesEarlierPin)
{
    const ZModel model(kNamedChain, {});
    EXPECT_THAT(
        model.placeNodes(Policy::Cpu, {{"*", ibm_z::kNnpa}, {"type:Neg", Device::Cpu}, {"index:0", Device::Cpu}}),
        ElementsAre(Device::Cpu, ibm_z::kNnpa, ibm_z::kNnpa, Device::Cpu));
}

TEST(PinTest, UnpinKeepsOtherNodesPinned)
{
    const auto graph = makeGraph(kNamedChain);
    EXPECT_THAT(unpinNodes(*graph, {{"type:Relu", ibm_z::kNnpa}, {"type:Neg", Device::Cpu}}, std::vector<NodeId>{0}),
                ElementsAre(Pin{"k=v", ibm_z::kNnpa}, Pin{"type:Neg", Device::Cpu}));
}

TEST(PinTest, InvalidPinErrorReportsCause)
{
    const ZModel model(kNamedChain, {});
    const auto getPinError = [&](const std::string& text) {
        return captureErrorMessage([&] { model.placeNodes(Policy::Optimal, {parsePin(text)}); });
    };
    EXPECT_THAT(getPinError("nothing=cpu"), HasSubstr("'nothing' matches no op"));
    EXPECT_THAT(getPinError("index:4=cpu"), HasSubstr("the model has 4 ops"));
    EXPECT_THAT(getPinError("index:3=nnpa"), AllOf(HasSubstr("Neg at index 3"), HasSubstr("The NNPA has no Neg")));
    EXPECT_THAT(getPinError("index:0=gpu"), HasSubstr("this target has no gpu"));
    EXPECT_THAT(getPinError("index:0=coprocessor"), HasSubstr("unknown device 'coprocessor'"));
}

} // namespace
} // namespace placelens::test
