#pragma once

#include "backends/runtime/kernel.h"

#include <memory>

namespace placelens::ort {

/// Runs `node` in a dedicated ONNX Runtime session, directly on the frame's buffers.
Kernel makeReferenceKernel(const Graph& graph, const Node& node);

} // namespace placelens::ort
