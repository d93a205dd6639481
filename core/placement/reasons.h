#pragma once

#include "core/placement/placer.h"
#include "core/placement/plan.h"

namespace placelens {

/// Returns a short reason for each node's device in `plan`, by NodeId.
std::vector<std::string> explainPlan(const Placer& placer, Policy policy, const Plan& plan);

/// Returns a sentence for the report's assumptions if the memory capacity made `devices` differ from the result of
/// `policy` without a limit.
std::optional<std::string> explainCapacityLimit(const Placer& placer, Policy policy,
                                                const std::vector<Device>& devices);

} // namespace placelens
