#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Sets the dimensions and input types of `graph`, after buildGraphStructure. A dimension missing from `explicitDims`
/// is derived from the others if possible, and otherwise defaults to 1. Graph::assumptions records both cases.
void resolveInputTypes(Graph& graph, const DimBindings& explicitDims);

/// Some exporters leave the KV cache's head size symbolic. Unless that dimension is bound explicitly, derives its size
/// from `attention`, a GroupQueryAttention that consumes the cache. The type of the query input must be known.
void deriveHeadSize(Graph& graph, const Node& attention);

} // namespace placelens
