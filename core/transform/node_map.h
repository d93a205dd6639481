#pragma once

#include "core/model/graph.h"

#include <span>
#include <vector>

namespace placelens {

/// Maps each node of a model to the nodes that compute its result in a transformed model: none if it was removed, and
/// several if it was split. Merged nodes map to the same node, and no node maps to an inserted one.
class NodeMap
{
public:
    /// `newNodesByOldNode` has one entry for each node of the old model.
    explicit NodeMap(std::vector<std::vector<NodeId>> newNodesByOldNode);

    static NodeMap makeIdentity(std::size_t nodeCount);

    /// Returns the new nodes of all `oldNodes`, in ascending order and without duplicates.
    std::vector<NodeId> mapNodes(std::span<const NodeId> oldNodes) const;

    /// Returns the map that applies this map, then `nextMap`.
    NodeMap composeWith(const NodeMap& nextMap) const;

private:
    std::vector<std::vector<NodeId>> m_newNodesByOldNode;
};

} // namespace placelens
