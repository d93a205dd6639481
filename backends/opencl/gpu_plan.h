#pragma once

#include "backends/opencl/lowering.h"
#include "core/placement/plan.h"

namespace placelens::opencl {

/// Places every op that has an OpenCL kernel on the GPU and the rest on the CPU, without cost estimates.
struct GpuPlan
{
    /// Ops of type `cpuOpType` are also placed on the CPU.
    GpuPlan(const Graph& graph, const Lowering& lowering, std::string_view cpuOpType = {});
    GpuPlan(const GpuPlan&) = delete;
    GpuPlan& operator=(const GpuPlan&) = delete;

    CostTable costs; // Owns the fusions that `plan` points to.
    Plan plan;
};

} // namespace placelens::opencl
