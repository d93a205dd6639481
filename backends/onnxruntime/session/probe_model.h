#pragma once

#include "backends/onnxruntime/session/model_session.h"

namespace placelens::ort {

/// An op that every provider has, and that no optimizer removes.
inline constexpr auto kProbeOpType = "LeakyRelu";

/// A chain of `opCount` ops of the type kProbeOpType. Its input is named "0".
SerializedModel makeProbeModel(const TensorType& type, int opCount);

/// Throws Error if the providers cannot load even the probe model, as when a driver is missing. Call it before blaming
/// a failure on a model.
void requireWorkingProviders(const SessionContext& context);

} // namespace placelens::ort
