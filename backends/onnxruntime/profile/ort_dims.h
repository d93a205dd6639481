#pragma once

#include "backends/onnxruntime/profile/ort_origins.h"

namespace placelens::ort {

/// Returns the most frequent sizes in `runs` of the symbolic dimensions of `graph`. Prefers runs that agree with
/// `graph.explicitDims`, and omits the dimensions that no op's input shapes show.
DimBindings findOrtDims(const std::vector<OrtRun>& runs, const Graph& graph);

/// Removes the runs in which most ops have other sizes than in `graph`, and returns notes on the mismatches. Throws
/// Error if no run remains.
std::vector<std::string> dropRunsWithMismatchedDims(std::vector<OrtRun>& runs, const Graph& graph,
                                                    const OrtOrigins& origins);

} // namespace placelens::ort
