#pragma once

#include "backends/cpu/simd/matrix.h"
#include "core/fusion/epilogue.h"

#include <span>

namespace placelens::cpu {

/// `input` and `output` have contiguous rows and may alias. For Add and Mul, `operand` may have a column stride of 0.
void applyPointwise(const PostOp& op, SourceMatrix input, SourceMatrix operand, TargetMatrix output, Extent extent);

struct BoundPostOp
{
    PostOp op;
    SourceMatrix operand;
};

/// Applies `postOps` in place to `strip`. `result` and the post-op operands start at row 0 and column 0.
void applyPostOps(std::span<const BoundPostOp> postOps, TargetMatrix result, const Strip& strip);

/// Clips bfloat16 `values` in place. Propagates NaN.
void clipBf16(std::span<std::uint16_t> values, float lowerBound, float upperBound);

/// Rational approximation of erf without an exponential, with an error below 5e-7. Computes in float32 even for float16
/// values: in float16, two coefficients underflow and the error grows to 4e-2.
void computeFastErf(std::span<const float> x, float* y);

enum class Arithmetic : std::uint8_t { Add, Sub, Mul, Div, Max, Min, PRelu };

/// The column strides of `left` and `right` must be 0 or 1.
void applyArithmetic(Arithmetic op, SourceMatrix left, SourceMatrix right, TargetMatrix output, Extent extent);

} // namespace placelens::cpu
