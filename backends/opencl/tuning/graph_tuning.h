#pragma once

#include "backends/opencl/tuning/tile_selection.h"
#include "core/base/progress.h"
#include "core/model/graph.h"

#include <chrono>

namespace placelens::opencl {

/// Counts the GEMM shapes, including lowered convolutions, that `graph` executes with every op on the GPU.
std::map<GemmShape, int> countGemmShapes(const Graph& graph);

/// Searches for the fastest tile for each GEMM shape on the local OpenCL device, and stores each result immediately.
/// Returns text for the user: a line with the speedup over DEFAULT, followed by a table of the shapes.
std::string tuneGraph(const Graph& graph, std::chrono::duration<double> timeBudget, const ProgressCallback& progress);

} // namespace placelens::opencl
