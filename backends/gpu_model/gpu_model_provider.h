#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::gpu_model {

/// The registry entry of non-local GPUs, which are modelled from their data sheets.
ProviderDescriptor makeProviderDescriptor();

} // namespace placelens::gpu_model
