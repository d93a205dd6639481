#pragma once

#include "backends/cpu/simd/matrix.h"

// If the logits of a softmax include NaN or +inf, or are all -inf, then all outputs are NaN.

namespace placelens::cpu {

struct SoftmaxTerms
{
    float scale = 1;
    SourceMatrix mask; // May be null.
    float maskScale = 1;
    bool zeroesNan = false;
    // May be null. `fillValue` replaces scale·x where `condition` differs from `keepsWhereTrue`.
    Matrix<const std::uint8_t> condition;
    bool keepsWhereTrue = true;
    float fillValue = 0;
};

/// Replaces each row x with softmax(scale·x + maskScale·mask).
void applySoftmax(const SoftmaxTerms& terms, TargetMatrix scores, Extent extent);

/// Computes the Softmax of each row, or the LogSoftmax if `isLog`.
void computeRowSoftmax(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog);

/// Computes the Softmax of each column, or the LogSoftmax if `isLog`.
void computeColumnSoftmax(SourceMatrix input, TargetMatrix output, Extent extent, bool isLog);

} // namespace placelens::cpu
