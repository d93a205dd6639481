#pragma once

#include "backends/cpu/dnnl_primitive.h"

namespace placelens::cpu {

/// Binds `argumentId` to a copy of `values`, reshaped to `shape`.
void bindConstantCopy(DnnlPrimitive& primitive, int argumentId, const Tensor& values, const Shape& shape);

void bindZeroPoint(DnnlPrimitive& primitive, int argumentId, std::int32_t zeroPoint);

} // namespace placelens::cpu
