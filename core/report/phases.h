#pragma once

#include "core/report/report.h"

namespace placelens {

/// Returns the name of `phase`: "prefill" or "decode".
std::string_view toString(const Phase& phase);

/// The throughput summed over the batch.
double computeTokensPerSecond(const Phase& phase, Microseconds time);

/// Empty unless `phase` is the phase that ran, and its time was measured on the target.
std::optional<Microseconds> findMeasuredTime(const Report& report, const Phase& phase);

/// Formats the estimated and measured times of `phase`, as in "1 token after 128: estimated 8.00 ms (125 tokens/s)".
std::string describePhase(const Report& report, const Phase& phase);

} // namespace placelens
