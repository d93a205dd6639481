#pragma once

#include "core/cost/cost_table.h"
#include "core/placement/plan.h"

namespace placelens::cpu {

/// Places every op on the host CPU, without cost estimates.
struct CpuPlan
{
    explicit CpuPlan(const Graph& graph, bool isFusionEnabled = true);
    CpuPlan(const CpuPlan&) = delete;
    CpuPlan& operator=(const CpuPlan&) = delete;

    CostTable costs; // Owns the fusions that `plan` points to.
    Plan plan;
};

} // namespace placelens::cpu
