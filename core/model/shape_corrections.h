#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Whether the shapes that ONNX infers for `node` may need correction.
bool needsShapeCorrection(const Node& node);

/// Replaces the output shapes of `node` where ONNX shape inference differs from what runtimes compute.
void correctInferredShapes(Graph& graph, const Node& node);

} // namespace placelens
