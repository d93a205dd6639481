#pragma once

#include "core/report/report.h"

#include <string>

namespace placelens {

/// Serializes the plan as a timeline in Chrome's trace event format, which Perfetto opens. Estimates and run times are
/// separate processes, each with one thread per device and one for transfers. Steps are contiguous and have their
/// median durations, so the trace shows a typical run, not a recorded one.
std::string writeTrace(const Report& report);

} // namespace placelens
