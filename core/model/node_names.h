#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Returns names, indexed by NodeId, that a config rule can match uniquely even after the compiler has joined them with
/// "-". A node keeps its original name if that name qualifies.
std::vector<std::string> makeAddressableNames(const Model& model);
std::vector<std::string> makeAddressableNames(const Graph& graph);

/// Returns `name` without the id suffix, such as "_12", that the compiler appends to a rewritten op's name.
std::string_view stripIdSuffix(std::string_view name);

} // namespace placelens
