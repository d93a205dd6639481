#pragma once

#include "core/model/tensor.h"

namespace placelens {

/// Generates a substitute for a missing weight, for timing. Seeded by `name`, and scaled so that results neither
/// overflow nor become denormal. Throws for a small integer tensor, which holds shapes or indices.
Tensor makeRandomWeight(const std::string& name, const TensorType& type);

} // namespace placelens
