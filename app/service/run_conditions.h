#pragma once

#include "app/service/target.h"

namespace placelens {

/// The conditions that the estimates for `target` depend on. The calibrations of `target` must be loaded.
Conditions collectEstimateConditions(const Target& target);

/// Whether other processes compete for a device of `target`.
bool isContended(const Target& target);

/// Adds the conditions that the measured times of `report` depend on, for a plan that `runner` ran on this machine.
/// The report is also marked as disturbed if its profile added kDisturbedRunNotice.
void recordLocalRun(Report& report, const Target& target, const PlanRunner& runner, bool isDisturbed);

} // namespace placelens
