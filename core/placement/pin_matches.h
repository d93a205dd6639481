#pragma once

#include "core/model/graph.h"

#include <span>
#include <unordered_map>

namespace placelens {

/// The nodes that each of many Pin::match texts selects, found in one pass over the graph.
class PinMatches
{
public:
    /// `graph` must outlive this object.
    PinMatches(const Graph& graph, std::span<const std::string_view> matches);

    /// Returns the selected nodes in ascending order, including folded ones. `match` must have been passed to the
    /// constructor. Throws if `match` selects no node.
    const std::vector<NodeId>& getNodes(const std::string& match) const;

    /// Returns a Pin::match that selects only `node`: its name if that is unique, else its index.
    std::string getUniqueMatch(NodeId node) const;

private:
    using NodesByText = std::unordered_map<std::string_view, std::vector<NodeId>>;

    /// Each of `matches` is a glob over the keys of `nodesByText`, after `prefix`.
    void matchGlobs(const NodesByText& nodesByText, std::span<const std::string> matches, std::string_view prefix);

    const Graph& m_graph;
    NodesByText m_nodesByName;
    std::unordered_map<std::string, std::vector<NodeId>> m_nodesByMatch; // Excludes exact node names.
};

} // namespace placelens
