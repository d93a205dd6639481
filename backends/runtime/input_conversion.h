#pragma once

#include "core/model/tensor.h"

namespace placelens {

/// Converts between boolean, integer and floating-point types. A float downcast rounds, and every other conversion is
/// exact. Throws Error, with the element's index and value, if an element is not representable in `dtype`.
Tensor convertInput(const Tensor& tensor, DataType dtype);

} // namespace placelens
