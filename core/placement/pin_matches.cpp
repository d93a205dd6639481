#include "core/placement/pin_matches.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/placement/pattern_filter.h"

#include <fnmatch.h>

#include <algorithm>

namespace placelens {
namespace {

constexpr std::string_view kIndexPrefix = "index:";
constexpr std::string_view kTypePrefix = "type:";

/// Returns an RE2 pattern that matches a superset of `glob`. fnmatch then checks each candidate.
std::string toSupersetRegex(std::string_view glob)
{
    const auto isAlphanumeric = [](unsigned char byte) { return byte < 128 && std::isalnum(byte) != 0; };
    std::string pattern;
    for (std::size_t index = 0; index < glob.size() && glob[index] != '\0'; ++index) {
        if (glob[index] == '*' || glob[index] == '?') {
            pattern += ".*";
        } else if (glob[index] == '[') {
            const std::size_t closingIndex = glob.find_first_of("[]\\", index + 1);
            const std::string_view bracketCharacters = glob.substr(index + 1, closingIndex - index - 1);
            if (closingIndex == std::string_view::npos || glob[closingIndex] != ']' || bracketCharacters.empty() ||
                bracketCharacters == "!" || bracketCharacters == "^")
                break;
            pattern +=
                std::ranges::all_of(bracketCharacters, isAlphanumeric) ? fmt::format("[{}]", bracketCharacters) : ".*";
            index = closingIndex;
        } else {
            index += glob[index] == '\\' && index + 1 < glob.size() ? 1 : 0;
            pattern += fmt::format("\\x{:02x}", static_cast<unsigned char>(glob[index]));
        }
    }
    return pattern;
}

} // namespace

PinMatches::PinMatches(const Graph& graph, std::span<const std::string_view> matches)
    : m_graph(graph)
{
    NodesByText nodesByType;
    for (NodeId node = 0; node < graph.nodes.size(); ++node) {
        m_nodesByName[graph.nodes[node].name].push_back(node);
        nodesByType[graph.nodes[node].opType].push_back(node);
    }
    std::vector<std::string> nameGlobs;
    std::vector<std::string> typeGlobs;
    for (const std::string_view match : matches) {
        if (m_nodesByName.contains(match))
            continue;
        const auto [entry, isNew] = m_nodesByMatch.try_emplace(std::string(match));
        if (!isNew)
            continue;
        if (!match.starts_with(kIndexPrefix))
            (match.starts_with(kTypePrefix) ? typeGlobs : nameGlobs).emplace_back(match);
        else if (const auto node = parseNumber<NodeId>(match.substr(kIndexPrefix.size()));
                 node && *node < graph.nodes.size())
            entry->second = {*node};
    }
    matchGlobs(m_nodesByName, nameGlobs, {});
    matchGlobs(nodesByType, typeGlobs, kTypePrefix);
}

void PinMatches::matchGlobs(const NodesByText& nodesByText, std::span<const std::string> matches,
                            std::string_view prefix)
{
    if (matches.empty())
        return;
    std::vector<std::string> patterns;
    for (const std::string_view match : matches)
        patterns.push_back(toSupersetRegex(match.substr(prefix.size())));
    const PatternFilter filter(patterns);
    for (const auto& [key, nodes] : nodesByText) {
        const std::string text(key);
        for (const int candidate : filter.findCandidates(text)) {
            const std::string& match = matches[static_cast<std::size_t>(candidate)];
            if (::fnmatch(match.c_str() + prefix.size(), text.c_str(), 0) == 0)
                m_nodesByMatch.at(match).append_range(nodes);
        }
    }
    for (const std::string& match : matches)
        std::ranges::sort(m_nodesByMatch.at(match));
}

const std::vector<NodeId>& PinMatches::getNodes(const std::string& match) const
{
    if (const auto nameEntry = m_nodesByName.find(match); nameEntry != m_nodesByName.end())
        return nameEntry->second;
    const std::vector<NodeId>& nodes = m_nodesByMatch.at(match);
    if (!nodes.empty())
        return nodes;
    if (match.starts_with(kIndexPrefix))
        throw Error("'{}' matches no op: the model has {}, indexed from 0.", match,
                    formatCount(m_graph.nodes.size(), "op"));
    throw Error("'{}' matches no op. Give a node's name, a glob such as '*attention*', 'index:12' or "
                "'type:MatMul'. The table lists the ops (`placelens place --all`).",
                match);
}

std::string PinMatches::getUniqueMatch(NodeId node) const
{
    const std::string& name = m_graph.nodes.at(node).name;
    const bool isUnique = !name.empty() && escapeUnprintable(name) == name && m_nodesByName.at(name).size() == 1;
    return isUnique ? name : fmt::format("{}{}", kIndexPrefix, node);
}

} // namespace placelens
