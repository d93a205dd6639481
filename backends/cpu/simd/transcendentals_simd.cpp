#include "backends/cpu/simd/transcendentals.h"

#include "backends/cpu/simd/targets.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/transcendentals_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/algo/transform-inl.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using Vector = hn::Vec<FloatTag>;

// Coefficients are listed in order of increasing degree.

// Minimax fits of erf(x) / x − 1 in x² on [0, 1], and of log(1 − erf(x)) in x − 1 on [1, 4].
constexpr std::array kNearZeroCoefficients = {0.128379166F,   -0.37612626F,     0.112835854F,   -0.026853811F,
                                              0.00518832589F, -0.000801017566F, 7.85379889e-05F};
constexpr std::array kTailCoefficients = {-1.84960556F,   -2.63896608F,    -0.843127429F,  -0.0414590761F,
                                          0.00981145166F, -0.00176109246F, 0.000166829908F};

template <std::size_t Count>
HWY_INLINE Vector evaluatePolynomial(const std::array<float, Count>& coefficients, Vector x)
{
    Vector sum = hn::Set(FloatTag(), coefficients.back());
#pragma GCC unroll 8
    for (std::size_t i = Count - 1; i > 0; --i)
        sum = hn::MulAdd(sum, x, hn::Set(FloatTag(), coefficients[i - 1]));
    return sum;
}

/// Clamps |x| to 4, above which erf is 1 in float32. Propagates NaN, which hn::Min does not guarantee.
HWY_INLINE Vector clampMagnitude(Vector x)
{
    const Vector maxMagnitude = hn::Set(FloatTag(), 4);
    return hn::IfThenElse(hn::Gt(hn::Abs(x), maxMagnitude), maxMagnitude, hn::Abs(x));
}

struct AccurateErf
{
    HWY_INLINE Vector operator()(FloatTag d, Vector /*old*/, Vector x) const
    {
        const Vector ones = hn::Set(d, 1);
        const Vector magnitude = clampMagnitude(x);
        const Vector nearZeroResult =
            hn::MulAdd(magnitude, evaluatePolynomial(kNearZeroCoefficients, hn::Mul(magnitude, magnitude)), magnitude);
        const Vector tailResult =
            hn::Sub(ones, hn::Exp(d, evaluatePolynomial(kTailCoefficients, hn::Sub(magnitude, ones))));
        return hn::CopySign(hn::IfThenElse(hn::Gt(magnitude, ones), tailResult, nearZeroResult), x);
    }
};

struct Softplus
{
    HWY_INLINE Vector operator()(FloatTag d, Vector /*old*/, Vector x) const
    {
        const Vector logTerm = hn::Log1p(d, hn::Exp(d, hn::Max(hn::Neg(hn::Abs(x)), hn::Set(d, -104))));
        return hn::Add(hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x), logTerm);
    }
};

struct Exponential
{
    HWY_INLINE Vector operator()(FloatTag d, Vector /*old*/, Vector x) const
    {
        return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, hn::Clamp(x, hn::Set(d, -105), hn::Set(d, 104))));
    }
};

struct Logarithm
{
    /// Highway's Log is defined only for positive finite values.
    HWY_INLINE Vector operator()(FloatTag d, Vector /*old*/, Vector x) const
    {
        const Vector nonPositiveResult = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(hn::Inf(d)), hn::NaN(d));
        const Vector positiveResult = hn::IfThenElse(hn::Eq(x, hn::Inf(d)), x, hn::Log(d, x));
        return hn::IfThenElse(hn::Gt(x, hn::Zero(d)), positiveResult, nonPositiveResult);
    }
};

void computeLogarithmLanes(std::span<const float> x, float* y)
{
    hn::Transform1(FloatTag(), y, x.size(), x.data(), Logarithm());
}

void computeExpLanes(std::span<const float> x, float* y)
{
    hn::Transform1(FloatTag(), y, x.size(), x.data(), Exponential());
}

void computeSoftplusLanes(std::span<const float> x, float* y)
{
    hn::Transform1(FloatTag(), y, x.size(), x.data(), Softplus());
}

void computeAccurateErfLanes(std::span<const float> x, float* y)
{
    hn::Transform1(FloatTag(), y, x.size(), x.data(), AccurateErf());
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(computeAccurateErfLanes);
HWY_EXPORT(computeLogarithmLanes);
HWY_EXPORT(computeExpLanes);
HWY_EXPORT(computeSoftplusLanes);

void computeExp(std::span<const float> x, float* y)
{
    HWY_DYNAMIC_DISPATCH(computeExpLanes)(x, y);
}

void computeLogarithm(std::span<const float> x, float* y)
{
    HWY_DYNAMIC_DISPATCH(computeLogarithmLanes)(x, y);
}

void computeSoftplus(std::span<const float> x, float* y)
{
    HWY_DYNAMIC_DISPATCH(computeSoftplusLanes)(x, y);
}

void computeAccurateErf(std::span<const float> x, float* y)
{
    HWY_DYNAMIC_DISPATCH(computeAccurateErfLanes)(x, y);
}

} // namespace placelens::cpu
#endif
