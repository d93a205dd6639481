#pragma once

#include "core/placement/pin.h"
#include "core/transform/node_map.h"

#include <vector>

namespace placelens {

/// Returns pins for `newGraph` that select exactly the new nodes of the ops that `pins` select in `oldGraph`. A pin is
/// kept if it selects exactly those nodes, expanded into per-node pins if not, and dropped if no unfolded node remains.
/// If merged ops were pinned to different devices, the later pin takes precedence. A new op may be illegal on its
/// device: see extractInvalidPins(). Throws if a pin matches no node of `oldGraph`.
std::vector<Pin> remapPins(const std::vector<Pin>& pins, const Graph& oldGraph, const Graph& newGraph,
                           const NodeMap& nodeMap);

} // namespace placelens
