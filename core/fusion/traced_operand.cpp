#include "core/fusion/traced_operand.h"

#include "core/fusion/operand_groups.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace placelens {
namespace {

/// Multiplying by the reciprocal is faster, but is exact only if `divisor` is a power of two.
PostOp makeDivPostOp(float divisor)
{
    int exponent = 0;
    const bool hasExactReciprocal = std::abs(std::frexp(divisor, &exponent)) == 0.5F && std::isnormal(1 / divisor);
    return hasExactReciprocal ? makeMulPostOp(1 / divisor) : PostOp{Pointwise::DivByScalar, divisor};
}

} // namespace

const Node* findProducerStep(std::span<const Node> steps, ValueId value)
{
    // Searching backward lets traceOperand() visit each step once.
    const auto match = std::ranges::find_last_if(
        steps, [&](const Node& candidate) { return std::ranges::contains(candidate.outputs, value); });
    return match.empty() ? nullptr : &match.front();
}

std::flat_set<ValueId> collectStepOutputs(std::span<const Node> steps)
{
    std::vector<ValueId> outputs;
    for (const Node& step : steps)
        outputs.append_range(step.outputs);
    return std::flat_set<ValueId>(std::move(outputs));
}

std::optional<Scaling> matchScaling(const Graph& graph, const Node& node)
{
    if (!node.isOp("Mul") && !node.isOp("Div"))
        return std::nullopt;
    for (const std::vector<ValueId>& order : getOperandOrders(node)) {
        const auto scalar = graph.getScalar(order.at(1));
        if (scalar && graph.getType(order[0]) == graph.getType(node.getOutput(0)))
            return Scaling{order[0], (node.isOp("Mul") ? makeMulPostOp : makeDivPostOp)(static_cast<float>(*scalar))};
    }
    return std::nullopt;
}

TracedOperand traceOperand(const Graph& graph, std::span<const Node> steps, ValueId value)
{
    struct TracedStep
    {
        const Node* node = nullptr;
        ValueId result = kNoValue;
        std::optional<Scaling> scaling; // Empty for a rearrangement.
    };
    std::vector<TracedStep> path;
    while (const Node* step = findProducerStep(steps, value)) {
        const auto scaling = matchScaling(graph, *step);
        if (!scaling && !isRearrangement(graph, *step))
            break;
        path.push_back({step, value, scaling});
        value = scaling ? scaling->operand : step->getInput(0);
        steps = {steps.data(), step};
    }

    TracedOperand tracedOperand{value, StridedView(graph.getShape(value))};
    for (const auto& [node, result, scaling] : path | std::views::reverse) {
        if (scaling)
            tracedOperand.scalings.push_back(scaling->op);
        else if (auto view = tracedOperand.view.applyNode(graph, *node, result))
            tracedOperand.view = *std::move(view);
        else
            tracedOperand = {result, StridedView(graph.getShape(result))};
    }
    return tracedOperand;
}

std::optional<TracedOperand> traceInput(const Graph& graph, std::span<const Node> steps, ValueId value)
{
    TracedOperand tracedOperand = traceOperand(graph, steps, value);
    if (findProducerStep(steps, tracedOperand.base))
        return std::nullopt;
    return tracedOperand;
}

} // namespace placelens
