#pragma once

#include "core/report/report.h"

namespace placelens {

/// Renders the table of ops and transfers, followed by the summary. Unless `listsAllRows` is set, a long table is
/// truncated to its slowest and its pinned rows.
std::string renderReport(const Report& report, bool listsAllRows);

/// Each policy's total at each size, and the ops that change device. Empty if the report has no sweep.
std::string renderSweep(const Report& report);

/// The totals, baselines, findings and assumptions.
std::string renderSummary(const Report& report);

std::string renderAssumptions(const Report& report);

/// Renders at most `maxPerKind` findings of each kind, grouped under headings.
std::string renderFindings(const Report& report, std::size_t maxPerKind);

} // namespace placelens
