#include "backends/cpu/cpu_plan.h"

#include "core/fusion/cpu_fusions.h"

namespace placelens::cpu {

CpuPlan::CpuPlan(const Graph& graph, bool isFusionEnabled)
{
    costs.cpu.nodes.resize(graph.nodes.size());
    for (Fusion& fusion : isFusionEnabled ? findCpuFusions(graph) : std::vector<Fusion>())
        costs.cpu.fusions.push_back({std::move(fusion)});
    plan = makePlan(graph, costs, std::vector(graph.nodes.size(), Device::Cpu));
}

} // namespace placelens::cpu
