#pragma once

#include "backends/cpu/simd/matrix.h"

namespace placelens::cpu {

/// Copies a matrix of 32-bit elements. `input` may have any strides; the rows of `output` must be contiguous.
void copyMatrix(SourceMatrix input, TargetMatrix output, Extent extent);

} // namespace placelens::cpu
