#pragma once

#include "backends/cpu/registry.h"

namespace placelens::cpu {

/// Selects a kernel for a node whose outputs are all empty, or that sums or reduces over an axis of size 0. For several
/// such ops, ONNX Runtime fails or leaves the output uninitialized.
std::optional<KernelChoice> chooseEmptyTensorKernel(const Graph& graph, const Node& node);

} // namespace placelens::cpu
