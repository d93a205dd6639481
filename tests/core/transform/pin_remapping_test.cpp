#include "core/cost/cost_table.h"
#include "core/placement/pin_remapping.h"
#include "tests/core/transform/test_transforms.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

#include <array>

namespace placelens::test {
namespace {

class PinRemappingTest : public testing::Test
{
protected:
    /// Returns `pinTexts`, each of the form MATCH=DEVICE, remapped through `result`.
    std::vector<Pin> remapPinTexts(const TransformResult& result, const std::vector<std::string>& pinTexts) const
    {
        std::vector<Pin> pins;
        pins.reserve(pinTexts.size());
        for (const std::string& text : pinTexts)
            pins.push_back(parsePin(text));
        return remapPins(pins, *original, *bindModel(result.model), result.nodeMap);
    }

    /// Returns one character for each new node: the initial of the device that it is pinned to, or '.'.
    std::string formatPinnedDevices(const TransformResult& result, const std::vector<std::string>& pinTexts) const
    {
        const auto graph = bindModel(result.model);
        CostTable costs;
        costs.cpu.nodes.resize(graph->nodes.size());
        costs.accelerator = DeviceCosts{.device = Device("gpu"), .nodes = costs.cpu.nodes};
        std::string initials;
        for (const auto& device : resolvePins(*graph, costs, remapPinTexts(result, pinTexts)))
            initials += device ? toString(*device).front() : '.';
        return initials;
    }

    std::shared_ptr<const Graph> original = loadGraph(writeTransformInputModel());
};

TEST_F(PinRemappingTest, EveryPinFormFollowsItsOps)
{
    const TransformResult split = makeSplitTransform().apply(original->model);
    for (const auto& [pinText, expectedDevices] : std::to_array<std::pair<std::string, std::string>>({
             {"/fc/Gemm=gpu", "gg......"},
             {"/fc/Identity=gpu", "........"},
             {"/head/MatMul=cpu", "......c."},
             {"/fc/*=gpu", "gg......"},
             {"/act/*=gpu", "..ggg..."},
             {"*=gpu", "ggggg.gg"},
             {"index:0=gpu", "gg......"},
             {"index:1=gpu", "........"},
             {"index:6=cpu", ".......c"},
             {"type:Gemm=gpu", "gg......"},
             {"type:MatMul=gpu", "......g."},
             {"type:Neg=cpu", "..cc...."},
         }))
        EXPECT_EQ(formatPinnedDevices(split, {pinText}), expectedDevices) << pinText;
}

TEST_F(PinRemappingTest, KeepsPinsThatStillSelectTheirOps)
{
    const TransformResult split = makeSplitTransform().apply(original->model);
    EXPECT_THAT(remapPinTexts(split, {"/fc/*=cpu", "type:Neg=cpu", "index:4=cpu", "index:6=cpu"}),
                testing::ElementsAre(Pin{"/fc/*"}, Pin{"type:Neg"}, Pin{"index:4"}, Pin{"index:7"}));
}

TEST_F(PinRemappingTest, LaterPinOverridesEarlierPinAcrossComposedTransforms)
{
    const CallbackTransform split = makeSplitTransform();
    const CallbackTransform merge = makeMergeTransform();
    const TransformResult result =
        applyTransforms(original->model, std::to_array<const ModelTransform*>({&split, &merge}));
    EXPECT_EQ(formatPinnedDevices(result, {"*=gpu", "index:0=cpu"}), "ccg.gg");
    EXPECT_EQ(formatPinnedDevices(result, {"/act/Relu=gpu", "/act/Neg=cpu"}), "..c...");
    EXPECT_EQ(formatPinnedDevices(result, {"/act/Neg=cpu", "/act/Relu=gpu"}), "..g...");
}

TEST_F(PinRemappingTest, IgnoresFoldedNodes)
{
    original = makeGraph("g (float[2] x) => (float[2] y) { [constant] n = Neg(w) [sum] y = Add(x, n) }", {{"w", {2}}});
    const CallbackTransform replaceBoth([](ModelEditor& editor) {
        editor.replaceNodes({0, 1}, {parseNodeProto("copy = Identity(w)"), parseNodeProto("y = Sub(x, copy)")});
    });
    const TransformResult result = replaceBoth.apply(original->model);
    EXPECT_EQ(formatPinnedDevices(result, {"constant=cpu"}), "..");
    EXPECT_EQ(formatPinnedDevices(result, {"sum=gpu"}), ".g");
}

} // namespace
} // namespace placelens::test
