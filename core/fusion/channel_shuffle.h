#pragma once

#include "core/fusion/strided_view.h"

// Matches ShuffleNet's channel shuffle: Reshape, Transpose, and Reshape to the original shape. The intermediate tensors
// have an extra axis, so the unfused steps would need reorders from and to the channels-last layout.

namespace placelens {

/// Returns the three nodes if `lastReshape` ends a channel shuffle whose intermediate values have no other consumer.
std::vector<NodeId> matchChannelShuffle(const Graph& graph, const Node& lastReshape);

/// Returns the output as a view of the input. Empty unless the first three of `steps` are a channel shuffle.
std::optional<StridedView> computeChannelShuffleView(const Graph& graph, std::span<const Node> steps,
                                                     bool channelsLast);

} // namespace placelens
