#include "backends/opencl/cost/local_costs.h"

#include "backends/opencl/cost/gpu_calibration.h"
#include "backends/opencl/cost/gpu_cost_table.h"
#include "backends/opencl/cost/gpu_runtime.h"
#include "backends/opencl/devices.h"
#include "backends/opencl/validation_cache.h"

#include <fmt/format.h>

#include <algorithm>

namespace placelens::opencl {
namespace {

std::string describeFault(Steps steps, const LoweredOp& loweredOp, const GpuSetup& setup,
                          const std::string& faultReason)
{
    std::string opTypesText;
    for (const Node& step : steps)
        opTypesText += (opTypesText.empty() ? "" : " + ") + step.opType;
    return fmt::format("The kernel {} for {}, under the tuning target {}, {} on {}", loweredOp.getKernelName(),
                       opTypesText, setup.tuningTarget->name, faultReason, requireDevice().name);
}

} // namespace

void addLocalGpuCosts(CostTable& table, const Graph& graph, const GpuSetup& setup, GpuFit& costModel)
{
    std::vector<std::string>& notes = table.assumptions;
    if (!requireDevice().hasEventTimestamps)
        notes.emplace_back("The OpenCL driver's events have no timestamps, so the gpu is timed on the host. Each op's "
                           "time includes waiting for its completion.");
    const GpuRuntime combinedRuntime = loadGpuRuntime({});
    const KnownFaults faults;
    const Lowering lowering(graph, setup);
    table.accelerator = estimateGpuOpCosts(graph, lowering, [&](Steps steps) -> NodeCost {
        auto loweredOp = faults.lowerStepsWithFallback(lowering, steps);
        if (!loweredOp) {
            loweredOp.error().cause += combinedRuntime.supportsOp(steps.front())
                                           ? ", though vendors' runtimes have the op"
                                           : ", and no vendor's runtime is known to have it";
            return {.rejection = loweredOp.error()};
        }
        if (const KernelFailure* fault = faults.findFault(*loweredOp)) {
            const std::string cause = describeFault(steps, *loweredOp, setup, fault->reason);
            if (const std::string note = cause + ", and is excluded."; !std::ranges::contains(notes, note))
                notes.push_back(note);
            return {.rejection = Rejection{cause, {}, "Try a newer driver, or another tuning target (`--tuning`)."}};
        }
        if (loweredOp->launches.empty())
            return {Estimate{.source = EstimateSource::Calibrated, .basis = "a view, which copies no data"}};
        return {costModel.estimateKernelCost(computeDeviceCostFeatures(lowering, steps, *loweredOp))};
    });
    table.transfers = estimateTransferCosts(graph, [&](std::int64_t byteCount, Device destination) {
        return costModel.estimateTransferCost(byteCount, destination);
    });
}

} // namespace placelens::opencl
