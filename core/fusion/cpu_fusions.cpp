#include "core/fusion/cpu_fusions.h"

#include "core/fusion/attention.h"
#include "core/fusion/channel_shuffle.h"
#include "core/fusion/decomposed_ops.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/matmul.h"
#include "core/fusion/quantized.h"
#include "core/fusion/rotary.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace placelens {
namespace {

/// Limits on the size of one fusion, which keep the search linear in the size of the graph.
constexpr std::size_t kMaxMemberCount = 64;
constexpr std::size_t kMaxEpilogueStepCount = 8;

class CpuFusionFinder
{
public:
    explicit CpuFusionFinder(const Graph& graph)
        : m_graph(graph)
        , m_fusions(graph)
        , m_decomposedOps(findDecomposedOps(graph))
    {
        std::erase_if(m_decomposedOps,
                      [&](const Fusion& decomposedOp) { return !isCandidate(decomposedOp.steps.front()); });
        for (const Fusion& decomposedOp : m_decomposedOps) {
            for (const NodeId node : decomposedOp.nodes)
                m_decomposedOpByNode.emplace(node, &decomposedOp);
        }
    }

    /// Matches the larger patterns first, so that they take precedence over overlapping smaller ones.
    std::vector<Fusion> findAllFusions()
    {
        addIntegerMatMulFusions(m_graph, m_fusions);
        for (const Node& node : collectCandidates()) {
            if (node.isOp("Concat"))
                addRotaryFusion(node);
        }
        for (const Node& node : collectCandidates()) {
            if (node.isOp("Softmax"))
                addAttentionFusion(node);
        }
        for (const Node& node : collectCandidates()) {
            if (const auto nodes = matchChannelShuffle(m_graph, node); !nodes.empty())
                m_fusions.add(
                    m_fusions.makeGroup(std::string(kChannelShufflePattern), {std::from_range, nodes}, nodes[1]));
        }
        return findAnchoredFusions();
    }

    std::vector<Fusion> findAnchoredFusions()
    {
        for (const Node& node : collectCandidates()) {
            if (node.isOp("Conv") || node.isOp("MatMul") || node.isOp("Gemm"))
                addAnchoredFusion(node);
        }
        for (const Fusion& decomposedOp : m_decomposedOps)
            m_fusions.add(decomposedOp);
        return m_fusions.release();
    }

private:
    bool isCandidate(const Node& node) const
    {
        return !node.folded && node.getOutput(0) != kNoValue &&
               m_graph.getType(node.getOutput(0)).dtype == DataType::Float32 && isStaticAndNonEmpty(m_graph, node);
    }

    std::vector<std::reference_wrapper<const Node>> collectCandidates() const
    {
        std::vector<std::reference_wrapper<const Node>> nodes;
        for (const NodeId node : m_graph.topologicalOrder) {
            if (!m_fusions.isFused(node) && isCandidate(m_graph.nodes[node]))
                nodes.emplace_back(m_graph.nodes[node]);
        }
        return nodes;
    }

    bool isFusible(const Node* node) const
    {
        return node && !m_fusions.isFused(getNodeId(m_graph, *node)) &&
               !m_decomposedOpByNode.contains(getNodeId(m_graph, *node)) && isCandidate(*node);
    }

    /// Extends `members` with the rearrangements, and the scalings if `includesScalings`, that have no consumer outside
    /// `members`.
    std::set<NodeId> extendWithProducers(std::set<NodeId> members, bool includesScalings) const
    {
        std::vector<NodeId> worklist(members.begin(), members.end());
        while (!worklist.empty() && members.size() < kMaxMemberCount) {
            const Node& consumer = m_graph.nodes[worklist.back()];
            worklist.pop_back();
            for (const ValueId input : consumer.inputs) {
                const Node* producer = findRuntimeProducer(m_graph, input);
                if (isFusible(producer) && m_fusions.hasOnlyConsumersIn(getNodeId(m_graph, *producer), members) &&
                    (isRearrangement(m_graph, *producer) || (includesScalings && matchScaling(m_graph, *producer))) &&
                    members.insert(getNodeId(m_graph, *producer)).second)
                    worklist.push_back(getNodeId(m_graph, *producer));
            }
        }
        return members;
    }

    void addRotaryFusion(const Node& concat)
    {
        const std::set<NodeId> coreNodes = findRotaryCore(m_graph, concat);
        if (coreNodes.empty())
            return;
        Fusion fusion = m_fusions.makeGroup(std::string(kRotaryPattern), extendWithProducers(coreNodes, false), 0);
        fusion.anchor = fusion.nodes.back();
        if (areStepsStaticAndNonEmpty(fusion) && matchRotary(m_graph, fusion.steps))
            m_fusions.add(std::move(fusion));
    }

    void addAttentionFusion(const Node& softmax)
    {
        const std::set<NodeId> coreNodes = findAttentionCore(m_graph, softmax);
        if (coreNodes.empty())
            return;
        const std::vector<NodeId> orderedNodes = m_fusions.makeGroup("", coreNodes, 0).nodes;
        const std::set<NodeId> membersWithProducers = extendWithProducers(coreNodes, true);
        std::set<NodeId> membersWithConsumers = membersWithProducers;
        for (const Node* consumer = findSoleConsumer(m_graph, m_graph.nodes[orderedNodes.back()].getOutput(0));
             isFusible(consumer) && (consumer->isOp("Transpose") || isView(m_graph, *consumer)) &&
             membersWithConsumers.size() < kMaxMemberCount;
             consumer = findSoleConsumer(m_graph, consumer->getOutput(0)))
            membersWithConsumers.insert(getNodeId(m_graph, *consumer));

        for (const std::set<NodeId>& members : {membersWithConsumers, membersWithProducers, coreNodes}) {
            Fusion fusion = m_fusions.makeGroup(std::string(kAttentionPattern), members, orderedNodes.front());
            if (areStepsStaticAndNonEmpty(fusion) && matchAttention(m_graph, fusion.steps) &&
                m_fusions.add(std::move(fusion)))
                return;
        }
    }

    bool areStepsStaticAndNonEmpty(const Fusion& fusion) const
    {
        return std::ranges::all_of(fusion.steps, [&](const Node& step) { return isStaticAndNonEmpty(m_graph, step); });
    }

    /// Returns the decomposed op or the node that is the sole consumer of `value`.
    std::optional<Fusion> findConsumerGroup(ValueId value) const
    {
        const Value& valueInfo = m_graph.values[value];
        if (valueInfo.isGraphOutput || valueInfo.consumers.empty())
            return std::nullopt;
        if (const auto decomposedOp = m_decomposedOpByNode.find(valueInfo.consumers.front());
            decomposedOp != m_decomposedOpByNode.end()) {
            const auto isMember = [&](NodeId node) { return std::ranges::contains(decomposedOp->second->nodes, node); };
            return std::ranges::all_of(valueInfo.consumers, isMember) ? std::optional(*decomposedOp->second)
                                                                      : std::nullopt;
        }
        // No epilogue step has more inputs, and rechecking a many-input Sum for each producer would be quadratic.
        constexpr std::size_t kMaxStepInputCount = 5;
        const Node* consumer = findSoleConsumer(m_graph, value);
        if (consumer && consumer->inputs.size() > kMaxStepInputCount)
            return std::nullopt;
        return isFusible(consumer) ? std::optional(m_fusions.makeGroup("", {getNodeId(m_graph, *consumer)}, 0))
                                   : std::nullopt;
    }

    /// Returns `anchor` with the preceding rearrangements if they include a Transpose, and otherwise `anchor` alone.
    Fusion makeInitialGroup(const Node& anchor) const
    {
        const NodeId id = getNodeId(m_graph, anchor);
        Fusion fusionWithProducers = m_fusions.makeGroup("", extendWithProducers({id}, false), id);
        const auto isReorderingTranspose = [&](const Node& step) {
            return step.isOp("Transpose") && !preservesElementOrder(m_graph, step);
        };
        if (std::ranges::any_of(fusionWithProducers.steps, isReorderingTranspose) &&
            matchMatMul(m_graph, fusionWithProducers.steps))
            return fusionWithProducers;
        return m_fusions.makeGroup("", {id}, id);
    }

    void addAnchoredFusion(const Node& anchor)
    {
        Fusion fusion = makeInitialGroup(anchor);
        Fusion extendedFusion = fusion;
        const std::size_t epilogueStart = fusion.steps.size();
        while (extendedFusion.steps.size() - epilogueStart < kMaxEpilogueStepCount) {
            const auto consumerGroup = findConsumerGroup(extendedFusion.steps.back().getOutput(0));
            if (!consumerGroup)
                break;
            extendedFusion.nodes.append_range(consumerGroup->nodes);
            extendedFusion.steps.append_range(consumerGroup->steps);
            const auto epilogueSteps = std::span(extendedFusion.steps).subspan(epilogueStart);
            if (matchEpilogue(m_graph, anchor, epilogueSteps).stepCount != epilogueSteps.size())
                break;
            if (!preservesElementOrder(m_graph, extendedFusion.steps.back()))
                fusion = extendedFusion;
        }
        for (const Node& step : fusion.steps)
            fusion.pattern += (fusion.pattern.empty() ? "" : " + ") + step.opType;
        m_fusions.add(std::move(fusion));
    }

    const Graph& m_graph;
    FusionSet m_fusions;
    std::vector<Fusion> m_decomposedOps;
    std::map<NodeId, const Fusion*> m_decomposedOpByNode;
};

} // namespace

std::vector<Fusion> findCpuFusions(const Graph& graph)
{
    return CpuFusionFinder(graph.upcastGraph ? *graph.upcastGraph : graph).findAllFusions();
}

std::vector<Fusion> findAnchoredFusions(const Graph& graph)
{
    return CpuFusionFinder(graph).findAnchoredFusions();
}

} // namespace placelens
