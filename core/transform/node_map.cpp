#include "core/transform/node_map.h"

#include <algorithm>
#include <utility>

namespace placelens {

NodeMap::NodeMap(std::vector<std::vector<NodeId>> newNodesByOldNode)
    : m_newNodesByOldNode(std::move(newNodesByOldNode))
{}

NodeMap NodeMap::makeIdentity(std::size_t nodeCount)
{
    std::vector<std::vector<NodeId>> newNodesByOldNode(nodeCount);
    for (NodeId node = 0; node < nodeCount; ++node)
        newNodesByOldNode[node].push_back(node);
    return NodeMap(std::move(newNodesByOldNode));
}

std::vector<NodeId> NodeMap::mapNodes(std::span<const NodeId> oldNodes) const
{
    std::vector<NodeId> newNodes;
    for (const NodeId oldNode : oldNodes)
        newNodes.append_range(m_newNodesByOldNode.at(oldNode));
    std::ranges::sort(newNodes);
    newNodes.erase(std::ranges::unique(newNodes).begin(), newNodes.end());
    return newNodes;
}

NodeMap NodeMap::composeWith(const NodeMap& nextMap) const
{
    std::vector<std::vector<NodeId>> newNodesByOldNode;
    newNodesByOldNode.reserve(m_newNodesByOldNode.size());
    for (const std::vector<NodeId>& intermediateNodes : m_newNodesByOldNode)
        newNodesByOldNode.push_back(nextMap.mapNodes(intermediateNodes));
    return NodeMap(std::move(newNodesByOldNode));
}

} // namespace placelens
