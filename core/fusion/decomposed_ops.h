#pragma once

#include "core/fusion/fusion.h"

#include <vector>

namespace placelens {

/// Finds the ops that exporters decompose into primitives. The fusions are disjoint, and each has a single step with
/// the inputs and attributes of the ONNX op: Gelu, LayerNormalization, RMSNormalization or Swish.
std::vector<Fusion> findDecomposedOps(const Graph& graph);

} // namespace placelens
