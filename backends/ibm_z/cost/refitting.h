#pragma once

#include "backends/runtime/provider_descriptor.h"

namespace placelens::ibm_z {

std::unique_ptr<Refitter> createRefitter();

} // namespace placelens::ibm_z
