#pragma once

#include "backends/onnxruntime/session/model_session.h"
#include "core/model/runtime_shapes.h"

#include <set>

namespace placelens::ort {

/// Runs `graph` once on the CPU provider. The result includes `values`, and refers to `inputs`. Throws Ort::Exception
/// if the runtime fails.
OrtValues computeIntermediateValues(const SessionContext& context, const Graph& graph, std::span<const Tensor> inputs,
                                    const std::set<ValueId>& values);

/// Runs `graph` once on the CPU provider, and records the data-dependent shapes, branches and trip counts.
std::map<NodeId, RuntimeShapes::NodeObservation> observeNodes(const SessionContext& context, const Graph& graph,
                                                              std::span<const Tensor> inputs);

} // namespace placelens::ort
