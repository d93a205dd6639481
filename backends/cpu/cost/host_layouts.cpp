#include "backends/cpu/cost/host_layouts.h"

#include "core/fusion/channel_shuffle.h"
#include "core/fusion/epilogue.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/traced_operand.h"

#include <algorithm>
#include <set>

namespace placelens::cpu {
namespace {

bool inheritsInputLayout(const Graph& graph, const Node& node)
{
    if (node.isAnyOf({"DequantizeLinear", "Pow", "QuantizeLinear"}))
        return graph.getType(node.getInput(1)).getElementCount() == 1;
    return matchActivation(graph, node) || node.isAnyOf({"Abs", "BatchNormalization", "Clip", "Elu", "Erf", "Exp",
                                                         "GroupNormalization", "InstanceNormalization", "Log", "Mish",
                                                         "Pad", "Reciprocal", "Resize", "Round", "Softplus", "Sqrt"});
}

bool isMultiInputOp(const Node& node)
{
    return node.isAnyOf({"Add", "Concat", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum"});
}

bool hasOutputRank(const Graph& graph, const Node& node, ValueId input)
{
    return graph.getType(input).getRank() == graph.getType(node.getOutput(0)).getRank();
}

} // namespace

HostLayouts::HostLayouts(const Graph& graph, bool isFusionEnabled)
    : m_channelsLast(graph.values.size())
{
    for (const NodeId id : graph.topologicalOrder) {
        const Node& node = graph.nodes[id];
        const auto shuffleNodes = isFusionEnabled ? matchChannelShuffle(graph, node) : std::vector<NodeId>();
        const bool writesChannelsLast = shuffleNodes.empty()
                                            ? !node.folded && getStepLayout(graph, {&node, 1}).writesChannelsLast
                                            : isChannelsLast(graph.nodes[shuffleNodes.front()].getInput(0));
        for (const ValueId output : node.outputs) {
            if (output != kNoValue)
                m_channelsLast[output] = writesChannelsLast && !graph.values[output].isGraphOutput;
        }
    }
}

StepLayout HostLayouts::getStepLayout(const Graph& graph, std::span<const Node> steps) const
{
    const Node& node = steps.front();
    if (m_channelsLast.empty() || node.getInput(0) == kNoValue || node.getOutput(0) == kNoValue ||
        !isStaticAndNonEmpty(graph, node))
        return {};
    const auto makeUniformLayout = [](bool channelsLast) { return StepLayout{channelsLast, channelsLast}; };
    if (node.isAnyOf({"Conv", "ConvTranspose"}))
        return makeUniformLayout(graph.isConstant(node.getInput(1)));
    if (node.isOp("QLinearConv"))
        return makeUniformLayout(graph.isConstant(node.getInput(3)));
    const bool isInputChannelsLast = isChannelsLast(node.getInput(0));
    if (steps.size() > 1)
        return makeUniformLayout(isInputChannelsLast && computeChannelShuffleView(graph, steps, true));

    if (node.isAnyOf({"AveragePool", "MaxPool"}))
        return makeUniformLayout(node.outputs.size() == 1 &&
                                 graph.getType(node.getInput(0)).dtype == DataType::Float32);
    if (node.isOp("LRN"))
        return makeUniformLayout(true);
    if (isRearrangement(graph, node))
        return selectRearrangementLayout(graph, node, isInputChannelsLast);
    if (isMultiInputOp(node)) {
        const auto determinesLayout = [&](ValueId input) {
            return isChannelsLast(input) && hasOutputRank(graph, node, input);
        };
        return makeUniformLayout(std::ranges::any_of(node.inputs, determinesLayout) &&
                                 (node.isOp("Concat") || canBroadcastChannelsLast(graph, node)));
    }
    if (isReductionOrGlobalPool(node))
        return {.readsChannelsLast = isInputChannelsLast && isSpatialReduction(graph, node)};
    return makeUniformLayout(isInputChannelsLast && inheritsInputLayout(graph, node));
}

std::vector<Reorder> HostLayouts::collectReorders(const Graph& graph, std::span<const Node> steps) const
{
    const StepLayout layout = getStepLayout(graph, steps);
    const std::flat_set<ValueId> stepOutputs = collectStepOutputs(steps);
    std::vector<Reorder> reorders;
    std::set<Reorder> addedReorders;
    const auto addReorder = [&](Reorder reorder) {
        const TensorType& type = graph.getType(reorder.value);
        if (type.isStatic() && isLayoutSensitive(*type.shape) && addedReorders.insert(reorder).second)
            reorders.push_back(reorder);
    };
    for (const Node& step : steps) {
        for (const ValueId input : step.getOperands()) {
            if (graph.isConstant(input) || stepOutputs.contains(input) || (step.isOp("Concat") && steps.size() == 1))
                continue;
            const bool needsChannelsLast =
                layout.readsChannelsLast && (!isMultiInputOp(step) || hasOutputRank(graph, step, input));
            if (needsChannelsLast != isChannelsLast(input))
                addReorder({input, needsChannelsLast});
        }
    }
    for (const ValueId output : steps.back().outputs) {
        if (layout.writesChannelsLast && output != kNoValue && graph.values[output].isGraphOutput)
            addReorder({output, false});
    }
    return reorders;
}

} // namespace placelens::cpu
