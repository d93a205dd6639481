#pragma once

#include "backends/opencl/tuning/tile_selection.h"
#include "backends/runtime/backend.h"

namespace placelens::opencl {

/// Runs on getBestDevice(). Validates each kernel against the CPU before its first use, and caches the result. A faulty
/// tile falls back to the next candidate. A fused op with no working kernel falls back to the CPU, with transfers.
std::unique_ptr<Backend> makeBackend(std::shared_ptr<const Graph> graph, const GpuSetup& setup);

} // namespace placelens::opencl
