#pragma once

#include <span>

namespace placelens::cpu {

/// Accurate to 2 ULP.
void computeAccurateErf(std::span<const float> x, float* y);

/// Propagates NaN, unlike oneDNN's exp.
void computeExp(std::span<const float> x, float* y);

/// Accurate for subnormal values, unlike oneDNN's log.
void computeLogarithm(std::span<const float> x, float* y);

/// Computes log(1 + eˣ). Accurate even for results near zero.
void computeSoftplus(std::span<const float> x, float* y);

} // namespace placelens::cpu
