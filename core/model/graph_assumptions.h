#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Returns a message for each property that binding left unresolved: unknown ops, shapes, branches and trip counts.
std::vector<std::string> collectNodeAssumptions(const Graph& graph);

} // namespace placelens
