#pragma once

#include "backends/onnxruntime/serialized_model.h"
#include "core/model/graph.h"

namespace placelens::ort {

/// The graph's model in a form that ONNX Runtime loads and computes as ONNX defines it: functions inlined, nodes
/// unnamed and deviations avoided.
SerializedModel makeVerificationCopy(const Graph& graph);

} // namespace placelens::ort
