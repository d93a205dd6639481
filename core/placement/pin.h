#pragma once

#include "core/cost/device.h"
#include "core/model/graph.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace placelens {

struct CostTable;

struct Pin
{
    std::string match; // An exact node name, else a glob over names, "index:12" or "type:MatMul".
    Device device = Device::Cpu;

    bool operator==(const Pin&) const = default;
};

struct ImportedPins
{
    std::vector<Pin> pins;
    std::vector<std::string> notes; // The file's settings that could not be applied.
};

/// Parses MATCH=DEVICE, split at the last "=".
Pin parsePin(std::string_view text);

/// Makes a pin that selects only `node`: by name if that is unique, else by index.
Pin pinNode(const Graph& graph, NodeId node, Device device);
std::vector<Pin> pinNodes(const Graph& graph, std::span<const NodeId> nodes, Device device);

/// Returns `pins` with `unpinnedNodes` removed. A pattern that matches any of them is expanded into per-node pins.
std::vector<Pin> unpinNodes(const Graph& graph, const std::vector<Pin>& pins, std::span<const NodeId> unpinnedNodes);

/// Returns the nodes that `match` selects, including folded ones. Throws if there are none.
std::vector<NodeId> matchNodes(const Graph& graph, const std::string& match);

/// Removes from `pins` each pin that resolvePins would reject by itself, and returns the removed pins.
std::vector<Pin> extractInvalidPins(const Graph& graph, const CostTable& costs, std::vector<Pin>& pins);

/// The device that each node is pinned to, by NodeId.
using PinnedDevices = std::vector<std::optional<Device>>;

/// Later pins override earlier ones. Throws if a pin matches no node, or assigns an op to a device where it is illegal.
PinnedDevices resolvePins(const Graph& graph, const CostTable& costs, const std::vector<Pin>& pins);

} // namespace placelens
