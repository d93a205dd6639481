#pragma once

#include "backends/runtime/external_runtime.h"

namespace placelens::ort {

/// ONNX Runtime as users deploy it: their library and their providers, with its default optimisations.
const ExternalRuntime& getExternalRuntime();

} // namespace placelens::ort
