#include "core/fusion/decomposed_ops.h"

#include "core/fusion/fusion_set.h"
#include "core/fusion/operand_groups.h"
#include "core/fusion/polynomial.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <numbers>
#include <ranges>

namespace placelens {
namespace {

/// The maximum number of nodes in a pattern after its Erf, Tanh, Sigmoid or Sqrt.
constexpr int kMaxTailLength = 5;

/// The recomposed op, and the primitive nodes that it replaces.
struct DecomposedOp
{
    Node step;
    std::set<NodeId> nodes;
};

/// Follows sole consumers from `startValue` to the first value whose polynomial in `startValue` and `x` satisfies
/// `isMatch`.
template <typename Predicate>
std::optional<DecomposedOp> matchTail(const Graph& graph, ValueId startValue, ValueId x, const Predicate& isMatch)
{
    ValueId value = startValue;
    for (int tailLength = 0; tailLength < kMaxTailLength; ++tailLength) {
        const Node* consumer = findSoleConsumer(graph, value);
        if (!consumer || consumer->getOutput(0) == kNoValue)
            break;
        value = consumer->getOutput(0);
        const Expansion expansion = expandPolynomial(graph, value, {startValue, x});
        if (graph.getType(value) == graph.getType(x) && isMatch(expansion.polynomial))
            return DecomposedOp{{.inputs = {x}, .outputs = {value}}, expansion.nodes};
    }
    return std::nullopt;
}

/// Gelu and Swish are both x times a function of one gate, whose argument is a polynomial in x.
std::optional<DecomposedOp> matchGatedActivation(const Graph& graph, const Node& gate)
{
    // A Sigmoid's argument may be x itself, which has a second consumer and so must not be expanded.
    Expansion argument{.polynomial = {{Monomial{{gate.getInput(0), 1}}, 1.0}}};
    if (graph.findSoleConsumer(gate.getInput(0)))
        argument = expandPolynomial(graph, gate.getInput(0));
    const auto& [firstTerm, alpha] = *argument.polynomial.begin();
    if (firstTerm.size() != 1)
        return std::nullopt;

    const ValueId x = firstTerm.begin()->first;
    const Monomial linearTerm{{x, 1}};
    const Monomial gatedTerm{{x, 1}, {gate.getOutput(0), 1}};
    const double tanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    Polynomial expectedArgument{{linearTerm, alpha}};
    Polynomial expectedResult{{linearTerm, 0.5}, {gatedTerm, 0.5}};
    if (gate.isOp("Erf"))
        expectedArgument = {{linearTerm, 1 / std::numbers::sqrt2}};
    else if (gate.isOp("Tanh"))
        expectedArgument = {{linearTerm, tanhScale}, {Monomial{{x, 3}}, tanhScale * 0.044715}};
    else
        expectedResult = {{gatedTerm, 1.0}};

    const DataType type =
        (graph.originalGraph ? *graph.originalGraph : graph).getType(x).dtype; // The constants' precision.
    if (!isNearlyEqual(argument.polynomial, expectedArgument, type))
        return std::nullopt;
    auto decomposedOp = matchTail(graph, gate.getOutput(0), x, [&](const Polynomial& result) {
        return isNearlyEqual(result, expectedResult, type);
    });
    if (!decomposedOp)
        return std::nullopt;

    if (gate.isOp("Sigmoid")) {
        decomposedOp->step.opType = "Swish";
        decomposedOp->step.opset = 24;
        decomposedOp->step.attributes.set("alpha", static_cast<float>(alpha));
    } else {
        decomposedOp->step.opType = "Gelu";
        decomposedOp->step.opset = 20;
        decomposedOp->step.attributes.set("approximate", std::string(gate.isOp("Erf") ? "none" : "tanh"));
    }
    decomposedOp->nodes.merge(argument.nodes);
    return decomposedOp;
}

/// If `node` is a ReduceMean with keepdims over the trailing axes, returns the first reduced axis.
std::optional<std::size_t> findTrailingMeanAxis(const Graph& graph, const Node* node)
{
    if (!node || !node->isOp("ReduceMean") || !graph.isStatic(*node) || node->attributes.getInt("keepdims", 1) == 0)
        return std::nullopt;
    const auto axes = getReducedAxes(graph, *node);
    if (!axes || axes->empty() || axes->front() + axes->size() != graph.getType(node->getInput(0)).getRank())
        return std::nullopt;
    return axes->front();
}

/// Whether the shape of `parameter` equals that of `x` from `axis` on, ignoring leading 1s.
bool spansAxes(const Graph& graph, ValueId parameter, ValueId x, std::size_t axis)
{
    const auto dropLeadingOnes = std::views::drop_while([](std::int64_t dim) { return dim == 1; });
    return graph.getType(parameter).isStatic() && graph.getType(parameter).getRank() <= graph.getType(x).getRank() &&
           std::ranges::equal(graph.getShape(parameter) | dropLeadingOnes,
                              std::span(graph.getShape(x)).subspan(axis) | dropLeadingOnes);
}

/// Matches x / sqrt(mean(x²) + epsilon) · scale, starting from the ReduceMean node `mean`.
std::optional<DecomposedOp> matchRmsNorm(const Graph& graph, const Node& mean)
{
    const auto axis = findTrailingMeanAxis(graph, &mean);
    const Node* addEpsilon = findSoleConsumer(graph, mean.getOutput(0));
    if (!axis || !addEpsilon || !addEpsilon->isOp("Add"))
        return std::nullopt;
    const auto epsilon = findSecondOperand(*addEpsilon, mean.getOutput(0)).and_then([&](ValueId value) {
        return graph.getScalar(value);
    });
    const Node* sqrtNode = findSoleConsumer(graph, addEpsilon->getOutput(0));
    if (!epsilon || !sqrtNode || !sqrtNode->isOp("Sqrt"))
        return std::nullopt;

    Expansion squareExpansion = expandPolynomial(graph, mean.getInput(0));
    const Monomial& squaredTerm = squareExpansion.polynomial.begin()->first;
    const ValueId x = squaredTerm.empty() ? kNoValue : squaredTerm.begin()->first;
    if (squareExpansion.polynomial != Polynomial{{Monomial{{x, 2}}, 1.0}} ||
        graph.getType(x) != graph.getType(mean.getInput(0)))
        return std::nullopt;

    ValueId scale = kNoValue;
    auto decomposedOp = matchTail(graph, sqrtNode->getOutput(0), x, [&](const Polynomial& result) {
        for (const ValueId factor : result.begin()->first | std::views::keys) {
            if (factor != x && factor != sqrtNode->getOutput(0))
                scale = factor;
        }
        return result == Polynomial{{Monomial{{x, 1}, {sqrtNode->getOutput(0), -1}, {scale, 1}}, 1.0}} &&
               spansAxes(graph, scale, x, *axis);
    });
    if (!decomposedOp)
        return std::nullopt;

    decomposedOp->step.opType = "RMSNormalization";
    decomposedOp->step.opset = 23;
    decomposedOp->step.inputs.push_back(scale);
    decomposedOp->step.attributes.set("axis", static_cast<std::int64_t>(*axis));
    decomposedOp->step.attributes.set("epsilon", static_cast<float>(*epsilon));
    decomposedOp->nodes.merge(squareExpansion.nodes);
    decomposedOp->nodes.insert({getNodeId(graph, *addEpsilon), getNodeId(graph, *sqrtNode)});
    return decomposedOp;
}

/// A LayerNormalization is the RMSNormalization of x − mean(x), plus an optional bias.
std::optional<DecomposedOp> extendToLayerNorm(const Graph& graph, DecomposedOp decomposedOp)
{
    const auto axis = static_cast<std::size_t>(decomposedOp.step.attributes.getInt("axis", 0));
    const Node* subtractMean = findRuntimeProducer(graph, decomposedOp.step.getInput(0));
    if (!subtractMean || !subtractMean->isOp("Sub"))
        return std::nullopt;
    const ValueId x = subtractMean->getInput(0);
    const Node* mean = findRuntimeProducer(graph, subtractMean->getInput(1));
    if (findTrailingMeanAxis(graph, mean) != axis || mean->getInput(0) != x)
        return std::nullopt;

    decomposedOp.step.opType = "LayerNormalization";
    decomposedOp.step.opset = 17;
    decomposedOp.step.inputs[0] = x;
    decomposedOp.nodes.insert({getNodeId(graph, *subtractMean), getNodeId(graph, *mean)});

    const Node* add = findSoleConsumer(graph, decomposedOp.step.getOutput(0));
    const auto bias = add && add->isOp("Add") ? findSecondOperand(*add, decomposedOp.step.getOutput(0)) : std::nullopt;
    if (bias && graph.isConstant(*bias) && spansAxes(graph, *bias, x, axis)) {
        decomposedOp.step.inputs.push_back(*bias);
        decomposedOp.step.outputs = add->outputs;
        decomposedOp.nodes.insert(getNodeId(graph, *add));
    }
    return decomposedOp;
}

} // namespace

std::vector<Fusion> findDecomposedOps(const Graph& graph)
{
    FusionSet fusions(graph);
    for (const NodeId anchor : graph.topologicalOrder) {
        const Node& node = graph.nodes[anchor];
        const auto tryAddFusion = [&](std::optional<DecomposedOp> decomposedOp) {
            if (!decomposedOp)
                return false;
            decomposedOp->nodes.insert(anchor);
            decomposedOp->step.name = node.name;
            decomposedOp->step.scope = node.scope;
            Fusion fusion = fusions.makeGroup(decomposedOp->step.opType, decomposedOp->nodes, anchor);
            fusion.steps = {decomposedOp->step};
            return fusions.add(std::move(fusion));
        };
        if (node.folded || !graph.isStatic(node) || node.getInput(0) == kNoValue ||
            !isFloatingPoint(graph.getType(node.getInput(0)).dtype))
            continue;
        if (node.isOp("Erf") || node.isOp("Tanh") || node.isOp("Sigmoid"))
            tryAddFusion(matchGatedActivation(graph, node));
        else if (const auto rmsNorm = matchRmsNorm(graph, node);
                 rmsNorm && !tryAddFusion(extendToLayerNorm(graph, *rmsNorm)))
            tryAddFusion(rmsNorm);
    }
    return fusions.release();
}

} // namespace placelens
