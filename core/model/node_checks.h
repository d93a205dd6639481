#pragma once

#include "core/model/graph.h"

namespace onnx {
class OpSchema;
}

// ONNX and ONNX Runtime do not validate some values, and crash on invalid ones. These checks throw Error first.

namespace placelens {

/// Call before inferring the types of `node`. `schema` is null if the node's opset has no such op.
void checkNodeBeforeInference(const Graph& graph, const Node& node, const onnx::OpSchema* schema);

} // namespace placelens
