#pragma once

#include "core/report/report.h"

namespace placelens {

/// Returns the nodes whose time is on `anchorRow` because they share its partition. Empty if it anchors no partition.
std::vector<NodeId> listPartitionNodes(const Report& report, const OpRow& anchorRow);

/// Returns the estimate that `row.time` can be compared with: its own, or the sum over its partition. Empty if the row
/// has no time or was timed alone, or if one of the ops has no estimate or ran on an unplanned device.
std::optional<Microseconds> findComparableEstimate(const Report& report, const OpRow& row);

/// Returns (estimated − measured) / measured for `row`, if its time is measured and has a comparable estimate.
std::optional<double> computeRowError(const Report& report, const OpRow& row);

} // namespace placelens
