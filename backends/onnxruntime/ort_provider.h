#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::ort {

/// The registry entry of ONNX Runtime, which contributes the reference runtime, an external runtime, an export format
/// and a profile importer.
ProviderDescriptor makeProviderDescriptor();

} // namespace placelens::ort
