#pragma once

#include "backends/opencl/lowering.h"
#include "core/cost/cost_table.h"

#include <functional>

namespace placelens::opencl {

using Steps = std::span<const Node>;

/// Calls `estimateCost` for each node of `graph` and for each fusion that `lowering` finds.
DeviceCosts estimateGpuOpCosts(const Graph& graph, const Lowering& lowering,
                               const std::function<NodeCost(Steps)>& estimateCost);

/// Calls `estimateCost` with the size in bytes and the destination of each possible transfer. Indexed by ValueId.
std::vector<TransferCost>
estimateTransferCosts(const Graph& graph,
                      const std::function<std::optional<Estimate>(std::int64_t, Device)>& estimateCost);

} // namespace placelens::opencl
