#pragma once

#include "backends/opencl/validation_cache.h"
#include "backends/runtime/provider_descriptor.h"

namespace placelens::opencl {

/// Adds the tile of each GEMM to the rows of the GPU ops of `plan`, and extends OpRow::reason if only a vendor runtime
/// has the kernel. `faults` is null for a GPU that is not on this machine.
void addTileDetails(Report& report, const Graph& graph, const Plan& plan, const GpuSetup& setup,
                    const KnownFaults* faults);

/// Formats the tile properties that addTileDetails() added to `row`.
std::vector<DetailField> describeTile(const OpRow& row);

} // namespace placelens::opencl
