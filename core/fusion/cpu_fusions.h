#pragma once

#include "core/fusion/fusion.h"

#include <string_view>
#include <vector>

namespace placelens {

/// Fusion::pattern for softmax(Q·Kᵀ)·V with its scale and mask, and the adjacent reshapes and transposes. Fusion::steps
/// equals Fusion::nodes, and the anchor is the first of the two MatMuls.
inline constexpr std::string_view kAttentionPattern = "Attention";

/// Fusion::pattern for x·cos + rotate_half(x)·sin. Fusion::steps equals Fusion::nodes.
inline constexpr std::string_view kRotaryPattern = "RotaryEmbedding";

/// Fusion::pattern for a channel shuffle (see channel_shuffle.h). The anchor is the Transpose.
inline constexpr std::string_view kChannelShufflePattern = "ChannelShuffle";

/// Returns the disjoint node groups that the cpu backend runs as one kernel: the patterns above, the decomposed ops,
/// and each Conv, MatMul or Gemm (the anchor) with its input transposes and element-wise epilogue.
std::vector<Fusion> findCpuFusions(const Graph& graph);

/// Like findCpuFusions, but returns only the decomposed ops and the fusions anchored at a Conv, MatMul or Gemm.
std::vector<Fusion> findAnchoredFusions(const Graph& graph);

} // namespace placelens
