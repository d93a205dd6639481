#pragma once

#include "core/cost/cost_table.h"
#include "core/placement/plan.h"
#include "core/report/report.h"

namespace placelens {

/// The times of `report`, for Request::measurements. Throws Error unless they were measured on the target.
/// `conditions` becomes Measurements::conditions.
Measurements extractMeasurements(const Report& report, std::string conditions);

/// Throws Error unless each time in `report` is known to belong to its row's `device` or `actualDevice`.
void requireDeviceAttribution(const Report& report);

/// Describes the measured times that overwriting `savedReport` with `newReport` would discard, as in "times imported
/// from RUNTIME". Times from the same runtime may replace each other.
std::optional<std::string> findDiscardedTimes(const Report& savedReport, const Report& newReport);

/// Adds the times in `profile`, which comes from an external runtime and was attributed to `plan`. Adds a note in place
/// of the fused ops that have no time of their own, such as those in a partition.
void addMeasurements(Measurements& measurements, const Plan& plan, const Profile& profile, const Graph& graph);

/// Returns `costs` with each estimate that `measurements` covers replaced by the measured time.
CostTable overrideWithMeasurements(CostTable costs, const Graph& graph, const Measurements& measurements);

} // namespace placelens
