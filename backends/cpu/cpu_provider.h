#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::cpu {

/// The registry entry of this machine's CPU.
ProviderDescriptor makeProviderDescriptor();

} // namespace placelens::cpu
