#pragma once

#include "backends/runtime/inputs.h"
#include "core/profile/run_options.h"

namespace placelens {

/// Reads or generates the inputs of a run with `options`. Throws Error if the model's missing weights prevent the run.
RunInputs loadInputs(const Graph& graph, const RunOptions& options);

} // namespace placelens
