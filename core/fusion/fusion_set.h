#pragma once

#include "core/fusion/fusion.h"

#include <set>
#include <vector>

namespace placelens {

/// Returns the node that computes `value` at run time, or null for a graph input or a constant.
const Node* findRuntimeProducer(const Graph& graph, ValueId value);

/// Returns the sole consumer of `value`, or null.
const Node* findSoleConsumer(const Graph& graph, ValueId value);

/// Returns the index of `node`, which must be an element of `graph.nodes`.
NodeId getNodeId(const Graph& graph, const Node& node);

/// Whether all tensors of `node` have static shapes, and no data tensor is empty.
bool isStaticAndNonEmpty(const Graph& graph, const Node& node);

/// Whether each input of `node` after the first is a constant or is omitted.
bool hasConstantParameters(const Graph& graph, const Node& node);

/// Collects disjoint fusions, and rejects any fusion whose intermediate values have outside consumers.
class FusionSet
{
public:
    explicit FusionSet(const Graph& graph);

    bool isFused(NodeId node) const { return m_isFused[node]; }

    /// Whether all consumers of the outputs of `node` are in `members`, and no output is a graph output.
    bool hasOnlyConsumersIn(NodeId node, const std::set<NodeId>& members) const;

    /// Makes a Fusion of `members` in execution order, with one step per node.
    Fusion makeGroup(std::string pattern, const std::set<NodeId>& members, NodeId anchor) const;

    /// Returns whether `fusion` was added.
    bool add(Fusion fusion);

    std::vector<Fusion> release() { return std::move(m_fusions); }

private:
    const Graph& m_graph;
    std::vector<std::size_t> m_executionIndices; // The index in Graph::topologicalOrder, by NodeId.
    std::vector<bool> m_isFused;
    std::vector<Fusion> m_fusions;
};

} // namespace placelens
