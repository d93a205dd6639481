#include "backends/opencl/gpu_plan.h"

#include "backends/runtime/gpu_device.h"

namespace placelens::opencl {

GpuPlan::GpuPlan(const Graph& graph, const Lowering& lowering, std::string_view cpuOpType)
{
    const std::vector nodeCosts(graph.nodes.size(), NodeCost{Estimate()});
    costs = {{Device::Cpu, nodeCosts}, DeviceCosts{kGpu, nodeCosts}, std::vector<TransferCost>(graph.values.size())};
    for (Fusion& fusion : lowering.findFusions()) {
        if (lowering.lowerSteps(fusion.steps))
            costs.accelerator->addFusion({std::move(fusion), Estimate()});
    }
    std::vector<Device> devices;
    devices.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes)
        devices.push_back(!node.folded && !node.isOp(cpuOpType) && lowering.lowerSteps({&node, 1}) ? kGpu
                                                                                                   : Device::Cpu);
    plan = makePlan(graph, costs, std::move(devices));
}

} // namespace placelens::opencl
