#include "backends/gpu_model/trtexec_profile.h"

#include "backends/runtime/gpu_device.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/model/node_names.h"
#include "core/profile/fused_op_times.h"
#include "core/profile/unescaped_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace placelens::gpu_model {
namespace {

constexpr std::string_view kReformatPrefix = "Reformatting CopyNode for ";
constexpr std::string_view kForeignNodePrefix = "{ForeignNode[";

struct Layer
{
    std::string name; // For a reformat, the name of the layer that it serves.
    Microseconds time{};
    bool isReformat = false;
    std::vector<NodeId> nodes;
};

/// The first element of the array is {"count": N}.
bool isTrtexecProfile(std::string_view text)
{
    for (const std::string_view token : {"[", "{", "\"count\""}) {
        text = trimWhitespace(text);
        if (!text.starts_with(token))
            return false;
        text.remove_prefix(token.size());
    }
    return true;
}

std::vector<Layer> readLayers(std::string_view text)
{
    std::vector<Layer> layers;
    forEachJsonElement(escapeJsonStrings(text, R"("name" : ")", R"(", "timeMs")"), [&](const Json& row) {
        if (row.contains("count"))
            return;
        // "timeMs" is the total over all iterations, and versions before 8.4 have no median.
        const std::chrono::duration<double, std::milli> time(
            getNonNegative<double>(row, row.contains("medianMs") ? "medianMs" : "averageMs"));
        Layer& layer = layers.emplace_back(getRequired<std::string>(row, "name"), time);
        layer.name = layer.name.substr(0, layer.name.rfind(" [profile "));
        constexpr std::string_view kSeparator = " to ";
        layer.isReformat = layer.name.starts_with(kReformatPrefix) && layer.name.contains(kSeparator);
        if (layer.isReformat)
            layer.name.erase(0, layer.name.find(kSeparator) + kSeparator.size());
    });
    // The layers of the engine's other optimization profiles did not run.
    std::erase_if(layers, [](const Layer& layer) { return layer.time == Microseconds::zero(); });
    if (layers.empty())
        throw Error("the profile has no layer with a time. Record it with `trtexec --exportProfile`.");
    return layers;
}

class LayerNameIndex
{
public:
    explicit LayerNameIndex(const Graph& graph)
    {
        const std::vector<std::string> exportedNames = makeAddressableNames(graph);
        for (NodeId id = 0; id < graph.nodes.size(); ++id) {
            const Node& node = graph.nodes[id];
            const bool isNamedAfterOutput = node.name.empty() && node.getOutput(0) != kNoValue;
            m_nodeByName.emplace(isNamedAfterOutput ? "node_of_" + graph.values[node.getOutput(0)].name : node.name,
                                 id);
            m_nodeByName.emplace(decodeUnescapedName(node.name), id);
            m_nodeByName.emplace(exportedNames[id], id);
        }
        m_nodeByName.erase("");
    }

    /// Returns the nodes in a layer name such as "a + b", "a || b", "PWN(PWN(a), b)" or "a+b_myl0_3".
    std::vector<NodeId> findNodes(std::string_view name, std::size_t separatorIndex = 0) const
    {
        constexpr std::array<std::string_view, 4> kSeparators = {" || ", " + ", ", ", "+"};
        if (const auto node = findNode(name))
            return {*node};
        std::vector<NodeId> nodes;
        if (separatorIndex < kSeparators.size()) {
            for (const auto part : std::views::split(name, kSeparators.at(separatorIndex)))
                nodes.append_range(findNodes(std::string_view(part), separatorIndex + 1));
        }
        return nodes;
    }

private:
    std::optional<NodeId> findNode(std::string_view name) const
    {
        constexpr std::string_view kPointwisePrefix = "PWN(";
        for (;;) {
            if (const auto it = m_nodeByName.find(name); it != m_nodeByName.end())
                return it->second;
            if (name.starts_with(kPointwisePrefix))
                name.remove_prefix(kPointwisePrefix.size());
            else if (name.ends_with(')'))
                name.remove_suffix(1);
            else if (name.contains("_myl"))
                name = name.substr(0, name.rfind("_myl"));
            else
                return std::nullopt;
        }
    }

    std::map<std::string, NodeId, std::less<>> m_nodeByName;
};

/// "{ForeignNode[FIRST...LAST]}" names only its ends. Returns the nodes from FIRST to LAST in topological order that
/// are not in `claimedNodes`. An end that is not a node, such as a weight, leaves that side open.
std::vector<NodeId> findForeignNodeMembers(std::string_view name, const Graph& graph, const LayerNameIndex& nameIndex,
                                           const std::set<NodeId>& claimedNodes)
{
    constexpr std::string_view kEllipsis = "...";
    name.remove_prefix(kForeignNodePrefix.size());
    name = name.substr(0, name.rfind("]}"));
    const std::size_t ellipsisOffset = name.find(kEllipsis);
    if (ellipsisOffset == std::string_view::npos)
        return nameIndex.findNodes(name);
    const std::vector<NodeId> firstNodes = nameIndex.findNodes(name.substr(0, ellipsisOffset));
    const std::vector<NodeId> lastNodes = nameIndex.findNodes(name.substr(ellipsisOffset + kEllipsis.size()));
    std::vector<NodeId> members;
    if (firstNodes.empty() && lastNodes.empty())
        return members;
    bool isInRange = firstNodes.empty() || graph.nodes[firstNodes.front()].folded;
    for (const NodeId node : graph.topologicalOrder) {
        isInRange = isInRange || node == firstNodes.front();
        if (isInRange && !claimedNodes.contains(node))
            members.push_back(node);
        if (!lastNodes.empty() && node == lastNodes.back())
            break;
    }
    return members;
}

void assignLayerNodes(std::vector<Layer>& layers, const Graph& graph)
{
    const LayerNameIndex nameIndex(graph);
    std::map<std::string_view, std::vector<NodeId>> nodesByName;
    std::set<NodeId> claimedNodes;
    for (const bool isForeignPass : {false, true}) {
        for (const Layer& layer : layers) {
            if (layer.name.starts_with(kForeignNodePrefix) != isForeignPass || nodesByName.contains(layer.name))
                continue;
            claimedNodes.insert_range(nodesByName[layer.name] =
                                          isForeignPass
                                              ? findForeignNodeMembers(layer.name, graph, nameIndex, claimedNodes)
                                              : nameIndex.findNodes(layer.name));
        }
    }
    std::size_t namedCount = 0;
    std::size_t matchedCount = 0;
    for (Layer& layer : layers) {
        layer.nodes = nodesByName.at(layer.name);
        const bool hasGeneratedName = layer.name.starts_with("(Unnamed Layer") || layer.name.starts_with("__my");
        matchedCount += layer.nodes.empty() ? 0 : 1;
        namedCount += layer.nodes.empty() && hasGeneratedName ? 0 : 1;
        std::erase_if(layer.nodes, [&](NodeId node) { return graph.nodes[node].folded; });
    }
    requireSameModel(matchedCount, namedCount);
}

Profile importTrtexecProfile(std::string_view text, const ImportContext& context)
{
    std::vector<Layer> layers = readLayers(text);
    assignLayerNodes(layers, context.graph);
    FusedOpTimes fusedOpTimes(context.graph, context.getPlan(kGpu));
    for (const Layer& layer : layers) {
        if (!layer.nodes.empty())
            fusedOpTimes.addPartition(layer.nodes, kGpu);
    }
    Microseconds totalTime{};
    Microseconds mappedTime{};
    for (const Layer& layer : layers) {
        totalTime += layer.time;
        mappedTime += layer.nodes.empty() ? Microseconds::zero() : layer.time;
        fusedOpTimes.addKernel(0,
                               layer.isReformat ? FusedOpTimes::Kernel{"Reformat", std::nullopt, layer.time}
                                                : FusedOpTimes::Kernel{layer.name, kGpu, layer.time},
                               layer.nodes);
    }
    Profile profile{.total = summarizeSamples({totalTime}), .excludesTransfers = true};
    profile.assumptions.push_back(
        fmt::format("Times are TensorRT's, from trtexec's layer profile. The total is the sum of the layers, which "
                    "excludes transfers and exceeds the time of a run without timers. {:.1f}% of it maps to nodes. The "
                    "profile has no shapes, so check the dimensions.",
                    100 * mappedTime / totalTime));
    fusedOpTimes.fillProfile(profile);
    for (FusedOpProfile& opProfile : profile.fusedOps)
        opProfile.kernel.insert(0, "tensorrt:");
    return profile;
}

} // namespace

ProfileImporter makeTrtexecImporter()
{
    return {.runtime = "tensorrt",
            .description = "a layer profile of trtexec",
            .supportsDevices = [](std::span<const Device> devices) { return std::ranges::contains(devices, kGpu); },
            .supportsPerDeviceProfiles = true,
            .matchesText = isTrtexecProfile,
            .importProfile = importTrtexecProfile};
}

} // namespace placelens::gpu_model
