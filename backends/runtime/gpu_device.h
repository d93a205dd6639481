#pragma once

#include "core/cost/device.h"

namespace placelens {

/// The device name that all providers of GPUs share, so that pins and profiles carry over between their targets.
inline constexpr Device kGpu{"gpu"};

} // namespace placelens
