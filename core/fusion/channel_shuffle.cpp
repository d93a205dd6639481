#include "core/fusion/channel_shuffle.h"

#include "core/fusion/channels_last.h"
#include "core/fusion/fusion_set.h"

namespace placelens {

std::vector<NodeId> matchChannelShuffle(const Graph& graph, const Node& lastReshape)
{
    const auto findExclusiveProducer = [&](const Node* node, std::string_view opType) -> const Node* {
        const Node* producer = node ? findRuntimeProducer(graph, node->getInput(0)) : nullptr;
        return producer && producer->isOp(opType) && findSoleConsumer(graph, node->getInput(0)) ? producer : nullptr;
    };
    const Node* transpose = lastReshape.isOp("Reshape") ? findExclusiveProducer(&lastReshape, "Transpose") : nullptr;
    const Node* firstReshape = findExclusiveProducer(transpose, "Reshape");
    if (!firstReshape || graph.getType(lastReshape.getOutput(0)).dtype != DataType::Float32 ||
        !isStaticAndNonEmpty(graph, lastReshape) ||
        graph.getType(firstReshape->getInput(0)) != graph.getType(lastReshape.getOutput(0)) ||
        !computeChannelShuffleView(graph, std::array{*firstReshape, *transpose, lastReshape}, true))
        return {};
    return {getNodeId(graph, *firstReshape), getNodeId(graph, *transpose), getNodeId(graph, lastReshape)};
}

std::optional<StridedView> computeChannelShuffleView(const Graph& graph, std::span<const Node> steps, bool channelsLast)
{
    if (steps.size() < 3 || !steps[0].isOp("Reshape") || !steps[1].isOp("Transpose") || !steps[2].isOp("Reshape") ||
        steps[1].getInput(0) != steps[0].getOutput(0) || steps[2].getInput(0) != steps[1].getOutput(0) ||
        !graph.isStatic(steps[1]))
        return std::nullopt;
    const TensorType& type = graph.getType(steps[0].getInput(0));
    if (type.dtype != DataType::Float32 || type != graph.getType(steps[2].getOutput(0)) ||
        !isLayoutSensitive(*type.shape))
        return std::nullopt;
    std::optional view = makeDenseView(*type.shape, channelsLast);
    for (const Node& step : steps.first(3))
        view = view.and_then([&](const StridedView& input) { return input.applyNode(graph, step, step.getOutput(0)); });
    return view;
}

} // namespace placelens
