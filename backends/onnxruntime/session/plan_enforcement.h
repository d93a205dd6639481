#pragma once

#include "backends/onnxruntime/session/placed_model.h"
#include "core/base/progress.h"
#include "core/placement/plan.h"
#include "core/profile/profile.h"

namespace placelens::ort {

/// The sessions of a plan, warmed up, and the per-op times and devices of their first runs.
struct EnforcedPlan
{
    PlacedModel model;
    Profile profile; // Profile::enforcement names the method.
    /// The outputs of the first run, in the order of Graph::outputs. Seeded random ops give other values in later runs.
    std::vector<Tensor> outputs;
};

/// Makes the runtime follow plans of one graph, by the cheapest method under which the placement reads back as planned.
class PlanEnforcer
{
public:
    /// `context` and `graph` must outlive this object. `defaultDevices` is the runtime's own placement, or empty if
    /// that fails.
    PlanEnforcer(const SessionContext& context, const Graph& graph, std::vector<Device> defaultDevices);

    /// Throws Error if the runtime cannot run `plan` by any method.
    EnforcedPlan enforcePlan(const Plan& plan, std::span<const Tensor> inputs, const ProgressCallback& progress);

private:
    EnforcedPlan profileModel(PlacedModel model, const char* method, const Plan& plan, std::span<const Tensor> inputs,
                              const ProgressCallback& progress) const;
    EnforcedPlan enforceMixedPlan(const Plan& plan, std::span<const Tensor> inputs, const ProgressCallback& progress);
    /// Counts the nodes that ran on another device, or that the runtime fused into a node on another device.
    std::size_t countViolations(const Plan& plan, const Profile& profile) const;

    const SessionContext& m_context;
    const Graph& m_graph;
    std::vector<Device> m_defaultDevices;
    std::string m_annotationFailure; // Why `layer_ann` cannot be used for any plan. Empty if it can.
};

} // namespace placelens::ort
