#include "core/placement/pin_remapping.h"

#include "core/base/error.h"
#include "core/placement/pin_matches.h"

#include <ranges>

namespace placelens {
namespace {

/// A pin has no effect on a folded node.
std::vector<NodeId> excludeFoldedNodes(const Graph& graph, std::vector<NodeId> nodes)
{
    std::erase_if(nodes, [&](NodeId node) { return graph.nodes.at(node).folded; });
    return nodes;
}

bool selectsExactly(const Graph& graph, const PinMatches& matches, const Pin& pin,
                    const std::vector<NodeId>& expectedNodes)
{
    try {
        return excludeFoldedNodes(graph, matches.getNodes(pin.match)) == expectedNodes;
    } catch (const Error&) {
        return false; // The pin matches no node.
    }
}

} // namespace

std::vector<Pin> remapPins(const std::vector<Pin>& pins, const Graph& oldGraph, const Graph& newGraph,
                           const NodeMap& nodeMap)
{
    const std::vector<std::string_view> matchTexts(std::from_range, pins | std::views::transform(&Pin::match));
    const PinMatches oldMatches(oldGraph, matchTexts);
    const PinMatches newMatches(newGraph, matchTexts);
    std::vector<Pin> newPins;
    for (const Pin& pin : pins) {
        const std::vector<NodeId> oldNodes = excludeFoldedNodes(oldGraph, oldMatches.getNodes(pin.match));
        const std::vector<NodeId> newNodes = excludeFoldedNodes(newGraph, nodeMap.mapNodes(oldNodes));
        if (!newNodes.empty() && selectsExactly(newGraph, newMatches, pin, newNodes)) {
            newPins.push_back(pin);
            continue;
        }
        for (const NodeId node : newNodes)
            newPins.push_back({newMatches.getUniqueMatch(node), pin.device});
    }
    return newPins;
}

} // namespace placelens
