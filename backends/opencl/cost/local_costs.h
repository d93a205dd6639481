#pragma once

#include "backends/opencl/cost/gpu_fit.h"
#include "backends/opencl/tuning/tile_selection.h"
#include "core/cost/cost_table.h"

namespace placelens::opencl {

/// Adds the op and transfer costs of the local OpenCL device to `table`.
void addLocalGpuCosts(CostTable& table, const Graph& graph, const GpuSetup& setup, GpuFit& costModel);

} // namespace placelens::opencl
