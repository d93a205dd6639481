#pragma once

#include "backends/cpu/cost/host_layouts.h"
#include "core/cost/cost_features.h"
#include "core/cost/work.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace placelens::cpu {

/// The cost features, except modelWeightBytes, of `steps` run as one cpu kernel. `pattern` is their Fusion::pattern, if
/// any. Empty if a shape is unknown.
std::optional<CostFeatures> computeCostFeatures(const Graph& graph, std::span<const Node> steps,
                                                std::string_view pattern, const HostLayouts& layouts = {});

CostFeatures computeReorderFeatures(const Graph& graph, const Reorder& reorder);

/// The cost features of casting a tensor of `shape` between a 16-bit float type and float32.
CostFeatures computeCastFeatures(const Shape& shape);

/// Updates `features` if `node`, the first step of a fused op, runs as a Winograd convolution.
void applyWinogradFeatures(const Graph& graph, const Node& node, CostFeatures& features);

} // namespace placelens::cpu
