#pragma once

#include "core/model/tensor.h"

namespace placelens {

/// The element in which two tensors differ most.
struct Mismatch
{
    double error = 0;
    std::string description; // The element index and both values. Empty if `error` is zero.
};

/// Compares element by element. A float's error is |actual - expected| / (|expected| + scale), where the scale is the
/// largest magnitude in `expected` apart from outliers: after cancellation, a sum retains the rounding error of its
/// terms. The error is infinite if the types or shapes differ, if an integer or a boolean differs, or if a NaN or an
/// infinity is not matched.
Mismatch compareElements(const Tensor& actual, const Tensor& expected);

} // namespace placelens
