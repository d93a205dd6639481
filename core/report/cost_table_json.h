#pragma once

#include "core/base/json_fwd.h"
#include "core/cost/cost_table.h"

namespace placelens {

/// Serializes a cost table that has no CompilerModel, so that another process can plan with it.
std::string writeCostTableJson(const CostTable& costs);

/// Throws Error unless `text` describes the nodes and values of `graph`. A fusion's steps become its member nodes.
CostTable parseCostTableJson(std::string_view text, const Graph& graph);

} // namespace placelens
