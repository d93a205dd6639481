#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::ibm_z {

/// Returns the provider registry entry for IBM Z targets, whose compiler is onnx-mlir.
ProviderDescriptor makeProviderDescriptor();

} // namespace placelens::ibm_z
