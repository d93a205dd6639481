#include "backends/opencl/cost/gpu_cost_table.h"

#include "backends/runtime/gpu_device.h"

namespace placelens::opencl {

DeviceCosts estimateGpuOpCosts(const Graph& graph, const Lowering& lowering,
                               const std::function<NodeCost(Steps)>& estimateCost)
{
    DeviceCosts costs{kGpu, std::vector<NodeCost>(graph.nodes.size())};
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        if (!graph.nodes[id].folded)
            costs.nodes[id] = estimateCost({&graph.nodes[id], 1});
    }
    for (Fusion& fusion : lowering.findFusions()) {
        if (const NodeCost cost = estimateCost(fusion.steps); cost.isLegal() && cost.estimate)
            costs.addFusion({std::move(fusion), *cost.estimate});
    }
    return costs;
}

std::vector<TransferCost>
estimateTransferCosts(const Graph& graph,
                      const std::function<std::optional<Estimate>(std::int64_t, Device)>& estimateCost)
{
    std::vector<TransferCost> transferCosts(graph.values.size());
    for (ValueId value = 0; value < graph.values.size(); ++value) {
        if (const TensorType& type = graph.getType(value); type.isStatic() && !graph.isConstant(value))
            transferCosts[value] = {estimateCost(type.getByteSize(), kGpu),
                                    estimateCost(type.getByteSize(), Device::Cpu)};
    }
    return transferCosts;
}

} // namespace placelens::opencl
