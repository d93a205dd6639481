#pragma once

#include "backends/runtime/provider_descriptor.h"

#include <list>

namespace placelens {

/// The list order determines the order of a target's providers, of help options and formats, and of profile detection.
std::list<ProviderDescriptor> makeBuiltinProviders();

} // namespace placelens
