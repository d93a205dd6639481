#pragma once

#include "backends/runtime/exporter.h"

namespace placelens::ort {

/// Whether ONNX Runtime can run a plan on `devices`.
bool supportsDevices(std::span<const Device> devices);

/// Returns a copy of the model with a device annotation on each node. Writes a Python module that applies the plan
/// beside it, and one model per partition if the runtime does not follow the annotations.
ExportResult exportForOnnxRuntime(const ExportInput& input, const ExportOptions& options);

} // namespace placelens::ort
