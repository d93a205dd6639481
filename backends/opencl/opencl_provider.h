#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::opencl {

/// The option that selects a tuning target. If its value is empty, the tuning target is derived from the device.
inline constexpr std::string_view kTuningOption = "tuning";

/// The registry entry of this machine's OpenCL device.
ProviderDescriptor makeProviderDescriptor();

} // namespace placelens::opencl
