#pragma once

#include "backends/cpu/registry.h"

namespace placelens::cpu {

/// chooseKernel() for a graph with 16-bit floats. Falls back to a float32 kernel with upcast operands. Values stay
/// upcast between consecutive float32 kernels, which eliminates the intermediate casts.
std::optional<KernelChoice> chooseLegalizedKernel(const Graph& graph, std::span<const Node> steps);

} // namespace placelens::cpu
