#pragma once

#include "backends/cpu/kernel_factory.h"

#include <optional>

namespace placelens::cpu {

/// A factory for a kernel that runs the first `stepCount` steps.
struct KernelChoice
{
    std::size_t stepCount = 1;
    std::function<Kernel(const KernelContext&)> makeKernel;
};

/// Selects a native kernel for the first of `steps`, fusing as many more as possible. `steps` must outlive the result.
std::optional<KernelChoice> chooseKernel(const Graph& graph, std::span<const Node> steps);

/// Like chooseKernel(), but considers only kernels that support the element types of `steps` without an upcast.
std::optional<KernelChoice> selectDirectKernel(const Graph& graph, std::span<const Node> steps);

} // namespace placelens::cpu
