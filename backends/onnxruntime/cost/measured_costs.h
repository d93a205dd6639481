#pragma once

#include "backends/onnxruntime/cost/op_timer.h"
#include "backends/onnxruntime/session/baselines.h"

namespace placelens::ort {

/// Builds a cost table from measurements of each fused op alone. An op runs differently inside the model, where it may
/// be fused further, keep a blocked layout or miss the cache. So each device's costs are scaled to add up to the times
/// in `defaultPlacement`.
CostTable measureCosts(const Graph& graph, const DefaultPlacement& defaultPlacement, OpTimer& timer,
                       const ProgressCallback& progress);

/// The device of each node under `defaultPlacement`, including the nodes that the runtime does not list.
/// `fusions` is the result of findRuntimeFusions().
std::vector<Device> completeDefaultDevices(const Graph& graph, std::span<const Fusion> fusions,
                                           const DefaultPlacement& defaultPlacement);

} // namespace placelens::ort
