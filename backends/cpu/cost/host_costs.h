#pragma once

#include "backends/cpu/cost/host_features.h"
#include "core/cost/calibration.h"
#include "core/cost/cost_table.h"

#include <functional>

namespace placelens::cpu {

/// The capabilities and options of the cpu backend that affect costs.
struct HostKernels
{
    /// Whether the cpu backend has native kernels for all of the given steps.
    std::function<bool(const Graph&, std::span<const Node>)> supportsSteps;
    int threadCount = 1;
    bool isFusionEnabled = true;
    bool usesWinograd = false;
};

/// The size in bytes of the weights that one inference of `graph` reads.
double computeModelWeightBytes(const Graph& graph, const HostKernels& kernels);

/// The cost features of the cpu or reference kernel that runs `steps`. Empty if an op or a shape is unknown, or if a
/// step has a subgraph.
std::optional<CostFeatures> computeHostCostFeatures(const Graph& graph, std::span<const Node> steps,
                                                    std::string_view pattern, const HostKernels& kernels,
                                                    const HostLayouts& layouts);

/// Estimates the cost of each node and each fusion on the calibrated machine.
DeviceCosts estimateHostCosts(const Graph& graph, const CalibrationFit& fit, const HostKernels& kernels);

} // namespace placelens::cpu
