#include "core/fusion/rotary.h"

#include "core/fusion/fusion_set.h"
#include "core/fusion/operand_groups.h"
#include "core/model/op_geometry.h"

namespace placelens {
namespace {

/// Traces `value`, broadcast to `shape`. Empty if `value` is scaled or its last axis is not contiguous.
std::optional<TracedOperand> traceContiguousRows(const Graph& graph, std::span<const Node> steps, ValueId value,
                                                 const Shape& shape)
{
    auto tracedOperand = traceInput(graph, steps, value);
    if (!tracedOperand || !tracedOperand->scalings.empty())
        return std::nullopt;
    tracedOperand->view = tracedOperand->view.broadcastTo(shape);
    return tracedOperand->view.getStride(shape.size() - 1) == 1 ? tracedOperand : std::nullopt;
}

bool isRotateHalf(const Graph& graph, std::span<const Node> steps, const Node& concat, const TracedOperand& x)
{
    const std::size_t axis = x.view.getRank() - 1;
    const std::int64_t halfSize = x.view.getShape().back() / 2;
    const auto isHalfSlice = [&](ValueId value, std::int64_t startIndex) {
        const TracedOperand slice = traceOperand(graph, steps, value);
        return slice.base == x.base && slice.scalings.empty() &&
               slice.view == x.view.sliceAxis(axis, startIndex, halfSize);
    };
    const Node* negation = findProducerStep(steps, concat.getInput(0));
    return concat.isOp("Concat") && concat.inputs.size() == 2 &&
           graph.getShape(concat.getOutput(0)) == x.view.getShape() &&
           normalizeAxis(concat.attributes.getInt("axis", 0), x.view.getRank()) == axis && negation &&
           negation->isOp("Neg") && isHalfSlice(negation->getInput(0), halfSize) && isHalfSlice(concat.getInput(1), 0);
}

std::optional<Rotary> matchTerms(const Graph& graph, std::span<const Node> steps, const Node& cosTerm,
                                 const Node& sinTerm)
{
    const ValueId result = steps.back().getOutput(0);
    const Shape& shape = graph.getShape(result);
    for (const std::vector<ValueId>& cosOperands : getOperandOrders(cosTerm)) {
        for (const std::vector<ValueId>& sinOperands : getOperandOrders(sinTerm)) {
            const auto x = traceContiguousRows(graph, steps, cosOperands[0], shape);
            const auto cos = traceContiguousRows(graph, steps, cosOperands[1], shape);
            const auto sin = traceContiguousRows(graph, steps, sinOperands[1], shape);
            const Node* concat = findProducerStep(steps, sinOperands[0]);
            if (x && cos && sin && concat && isRotateHalf(graph, steps, *concat, *x))
                return Rotary{*x, *cos, *sin, result};
        }
    }
    return std::nullopt;
}

} // namespace

std::set<NodeId> findRotaryCore(const Graph& graph, const Node& concat)
{
    const Node* negation = findRuntimeProducer(graph, concat.getInput(0));
    const Node* sinTerm = findSoleConsumer(graph, concat.getOutput(0));
    const Node* sum = sinTerm && sinTerm->isOp("Mul") ? findSoleConsumer(graph, sinTerm->getOutput(0)) : nullptr;
    if (!negation || !negation->isOp("Neg") || !sum || !sum->isOp("Add"))
        return {};
    const Node* cosTerm = findRuntimeProducer(graph, findSecondOperand(*sum, sinTerm->getOutput(0)).value_or(kNoValue));
    if (!cosTerm)
        return {};
    return {getNodeId(graph, *negation), getNodeId(graph, concat), getNodeId(graph, *sinTerm),
            getNodeId(graph, *cosTerm), getNodeId(graph, *sum)};
}

std::optional<Rotary> matchRotary(const Graph& graph, std::span<const Node> steps)
{
    const Node& sum = steps.back();
    if (!sum.isOp("Add") || graph.getType(sum.getOutput(0)).dtype != DataType::Float32 ||
        graph.getType(sum.getOutput(0)).getRank() == 0)
        return std::nullopt;
    for (const std::vector<ValueId>& order : getOperandOrders(sum)) {
        const Node* cosTerm = findProducerStep(steps, order[0]);
        const Node* sinTerm = findProducerStep(steps, order[1]);
        if (!cosTerm || !cosTerm->isOp("Mul") || !sinTerm || !sinTerm->isOp("Mul"))
            continue;
        if (auto rotary = matchTerms(graph, steps, *cosTerm, *sinTerm))
            return rotary;
    }
    return std::nullopt;
}

} // namespace placelens
