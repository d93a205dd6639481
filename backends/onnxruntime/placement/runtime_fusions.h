#pragma once

#include "core/fusion/fusion.h"

namespace placelens::ort {

/// Returns the disjoint groups that ONNX Runtime's providers generally run as one kernel, or as few.
std::vector<Fusion> findRuntimeFusions(const Graph& graph);

} // namespace placelens::ort
