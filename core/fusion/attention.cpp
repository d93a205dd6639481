#include "core/fusion/attention.h"

#include "core/fusion/fusion_set.h"
#include "core/fusion/operand_groups.h"
#include "core/model/op_geometry.h"

#include <algorithm>

namespace placelens {
namespace {

constexpr int kMaxScoreStepCount = 6;

/// Adds the path from a MatMul to `value` to `members`, if that path has only scaling, masking and reshaping ops.
bool collectScoreNodes(const Graph& graph, ValueId value, int depth, std::set<NodeId>& members)
{
    const Node* node = findRuntimeProducer(graph, value);
    if (!node || !graph.findSoleConsumer(value) || depth > kMaxScoreStepCount)
        return false;
    const bool forwardsScores =
        node->isAnyOf({"Add", "Where"}) || matchScaling(graph, *node) || preservesElementOrder(graph, *node);
    const auto leadsToMatMul = [&](ValueId input) { return collectScoreNodes(graph, input, depth + 1, members); };
    if (!node->isOp("MatMul") && !(forwardsScores && std::ranges::any_of(node->inputs, leadsToMatMul)))
        return false;
    members.insert(getNodeId(graph, *node));
    return true;
}

/// Whether `where` is Where(IsNaN(x), 0, x), with which PyTorch guards a Softmax.
bool isNanGuard(const Graph& graph, const Node& where, const Node* nanCheck)
{
    return where.isOp("Where") && nanCheck && nanCheck->isOp("IsNaN") && where.getInput(0) == nanCheck->getOutput(0) &&
           where.getInput(2) == nanCheck->getInput(0) && graph.getScalar(where.getInput(1)) == 0.0 &&
           graph.getType(where.getOutput(0)) == graph.getType(where.getInput(2));
}

float applyScaling(float value, const PostOp& scaling)
{
    return scaling.kind == Pointwise::DivByScalar ? value / scaling.alpha : value * scaling.alpha;
}

bool isAtMostOneMul(std::span<const PostOp> scalings)
{
    return scalings.empty() || (scalings.size() == 1 && scalings.front().kind == Pointwise::Linear);
}

/// Matches `steps` backward from the last one, and builds an Attention.
class AttentionMatcher
{
public:
    AttentionMatcher(const Graph& graph, std::span<const Node> steps)
        : m_graph(graph)
        , m_steps(steps)
    {}

    std::optional<Attention> match()
    {
        const Node* outputMatMul = matchResult();
        const Node* softmax = outputMatMul ? matchWeights(*outputMatMul) : nullptr;
        const Node* scoreMatMul = softmax ? matchScores(softmax->getInput(0)) : nullptr;
        if (!scoreMatMul)
            return std::nullopt;
        const auto query = traceMatrixOperand(scoreMatMul->getInput(0), *scoreMatMul);
        const auto keys = traceMatrixOperand(scoreMatMul->getInput(1), *scoreMatMul);
        const auto values = traceMatrixOperand(outputMatMul->getInput(1), *outputMatMul);
        if (!query || !keys || !values ||
            getMatMulDims(m_graph, *scoreMatMul)->batchSize != getMatMulDims(m_graph, *outputMatMul)->batchSize)
            return std::nullopt;
        m_attention.query = *query;
        m_attention.keys = *keys;
        m_attention.values = *values;
        return m_attention;
    }

private:
    /// Inverts the trailing reshapes and transposes, and returns the MatMul that precedes them.
    const Node* matchResult()
    {
        m_attention.result = m_steps.back().getOutput(0);
        std::optional<StridedView> view = StridedView(m_graph.getShape(m_attention.result));
        const Node* step = &m_steps.back();
        for (; view && step && !step->isOp("MatMul"); step = findProducerStep(m_steps, step->getInput(0))) {
            if (step->isOp("Transpose")) {
                const Shape permutation = getPermutation(m_graph, *step);
                Shape inversePermutation(permutation.size());
                for (std::size_t axis = 0; axis < permutation.size(); ++axis)
                    inversePermutation.at(static_cast<std::size_t>(permutation[axis])) =
                        static_cast<std::int64_t>(axis);
                view = view->permute(inversePermutation);
            } else {
                view = isView(m_graph, *step) ? view->reshape(m_graph.getShape(step->getInput(0))) : std::nullopt;
            }
        }
        if (!view || !view->hasMatrixStrides() || view->getStride(view->getRank() - 1) > 1 ||
            m_graph.getType(m_attention.result).dtype != DataType::Float32)
            return nullptr;
        m_attention.resultView = *view;
        return step;
    }

    /// Returns the producer of `value`, skipping scalings and reshapes of the head axes. Prepends the skipped scalings
    /// to `scalings`.
    const Node* findSourceStep(ValueId value, std::vector<PostOp>& scalings) const
    {
        const TracedOperand tracedOperand = traceOperand(m_graph, m_steps, value);
        const Shape& baseShape = m_graph.getShape(tracedOperand.base);
        const Shape& valueShape = m_graph.getShape(value);
        if (!tracedOperand.view.isContiguous() || baseShape.size() < 2 || valueShape.size() < 2 ||
            getElementCount(baseShape) != getElementCount(valueShape) ||
            !std::ranges::equal(std::span(baseShape).last(2), std::span(valueShape).last(2)))
            return nullptr;
        scalings.insert_range(scalings.begin(), tracedOperand.scalings);
        return findProducerStep(m_steps, tracedOperand.base);
    }

    const Node* matchWeights(const Node& outputMatMul)
    {
        std::vector<PostOp> scalings;
        const Node* step = findSourceStep(outputMatMul.getInput(0), scalings);
        if (step && isNanGuard(m_graph, *step, findProducerStep(m_steps, step->getInput(0)))) {
            m_attention.zeroesNan = true;
            step = findSourceStep(step->getInput(2), scalings);
        }
        if (!step || !step->isOp("Softmax") || !scalings.empty())
            return nullptr;
        return getSoftmaxAxis(m_graph, *step) + 1 == m_graph.getType(step->getInput(0)).getRank() ? step : nullptr;
    }

    /// Traces the mask `value`, broadcast to the shape of `scores`. Empty unless the mask's rows are contiguous.
    std::optional<TracedOperand> traceMask(ValueId value, ValueId scores) const
    {
        auto mask = traceInput(m_graph, m_steps, value);
        if (!mask)
            return std::nullopt;
        mask->view = mask->view.broadcastTo(m_graph.getShape(scores));
        const StridedView& view = mask->view;
        return view.hasMatrixStrides() && (view.getShape().back() == 1 || view.getStride(view.getRank() - 1) == 1)
                   ? mask
                   : std::nullopt;
    }

    const Node* matchScores(ValueId value)
    {
        const Node* step = findSourceStep(value, m_attention.scoreScalings);
        // A scaling does not distribute exactly over the sum of the scores and the mask.
        if (step && step->isOp("Add"))
            step = m_attention.scoreScalings.empty() ? matchMask(*step) : nullptr;
        if (step && step->isOp("Where"))
            step = matchFilter(*step);
        return step && step->isOp("MatMul") ? step : nullptr;
    }

    /// Returns the producer of the scores operand of `add`.
    const Node* matchMask(const Node& add)
    {
        for (const std::vector<ValueId>& order : getOperandOrders(add)) {
            std::vector<PostOp> scalings;
            const Node* scoreProducer = findSourceStep(order[0], scalings);
            if (!scoreProducer || m_graph.getType(order[0]) != m_graph.getType(add.getOutput(0)))
                continue;
            m_attention.mask = traceMask(order[1], order[0]);
            if (!m_attention.mask || !isAtMostOneMul(m_attention.mask->scalings))
                return nullptr;
            m_attention.scoreScalings = scalings;
            return scoreProducer;
        }
        return nullptr;
    }

    const Node* matchFilter(const Node& where)
    {
        const bool keepsWhereTrue = !m_graph.getScalar(where.getInput(1));
        const ValueId scores = where.getInput(keepsWhereTrue ? 1 : 2);
        const auto fillValue = m_graph.getScalar(where.getInput(keepsWhereTrue ? 2 : 1));
        if (!fillValue || m_graph.getType(scores) != m_graph.getType(where.getOutput(0)))
            return nullptr;
        const auto condition = traceMask(where.getInput(0), scores);
        if (!condition)
            return nullptr;
        m_attention.filter = {
            *condition, keepsWhereTrue,
            std::ranges::fold_left(m_attention.scoreScalings, static_cast<float>(*fillValue), applyScaling)};
        return findSourceStep(scores, m_attention.scoreScalings);
    }

    /// Traces the operand `value` of `matMul`, broadcast to one matrix per head.
    std::optional<TracedOperand> traceMatrixOperand(ValueId value, const Node& matMul) const
    {
        auto tracedOperand = traceInput(m_graph, m_steps, value);
        Shape shape = m_graph.getShape(matMul.getOutput(0));
        if (!tracedOperand || !tracedOperand->view.hasMatrixStrides() || shape.size() < tracedOperand->view.getRank())
            return std::nullopt;
        std::ranges::copy(std::span(m_graph.getShape(value)).last(2), shape.end() - 2);
        tracedOperand->view = tracedOperand->view.broadcastTo(shape);
        return tracedOperand;
    }

    const Graph& m_graph;
    std::span<const Node> m_steps;
    Attention m_attention;
};

} // namespace

std::set<NodeId> findAttentionCore(const Graph& graph, const Node& softmax)
{
    std::set<NodeId> members{getNodeId(graph, softmax)};
    if (!collectScoreNodes(graph, softmax.getInput(0), 0, members))
        return {};

    ValueId weights = softmax.getOutput(0);
    for (const NodeId consumer : graph.values[weights].consumers) {
        const Node& where = graph.nodes[consumer];
        if (const Node* nanCheck = findRuntimeProducer(graph, where.getInput(0)); isNanGuard(graph, where, nanCheck)) {
            members.insert({consumer, getNodeId(graph, *nanCheck)});
            weights = where.getOutput(0);
            break;
        }
    }
    const Node* consumer = findSoleConsumer(graph, weights);
    for (; consumer && preservesElementOrder(graph, *consumer);
         consumer = findSoleConsumer(graph, consumer->getOutput(0)))
        members.insert(getNodeId(graph, *consumer));
    if (!consumer || !consumer->isOp("MatMul"))
        return {};
    members.insert(getNodeId(graph, *consumer));
    return members;
}

std::optional<Attention> matchAttention(const Graph& graph, std::span<const Node> steps)
{
    if (std::ranges::none_of(steps, [](const Node& step) { return step.isOp("Softmax"); }))
        return std::nullopt;
    return AttentionMatcher(graph, steps).match();
}

} // namespace placelens
