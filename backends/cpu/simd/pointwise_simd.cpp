#include "backends/cpu/simd/pointwise.h"

#include "backends/cpu/simd/targets.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pointwise_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

/// Returns numerator · sigmoid(x).
HWY_INLINE Vector multiplyBySigmoid(Vector numerator, Vector x)
{
    return hn::Div(numerator, hn::Add(broadcastFloat(1), computeVectorExp(hn::Neg(x))));
}

HWY_INLINE Vector computeTanh(Vector x)
{
    // Near zero the sigmoid formula suffers from cancellation, so use the Taylor series.
    const Vector series =
        hn::Mul(x, evaluateHorner(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835));
    return hn::IfThenElse(hn::Lt(hn::Abs(x), broadcastFloat(0.25F)), series,
                          hn::Sub(multiplyBySigmoid(broadcastFloat(2), hn::Add(x, x)), broadcastFloat(1)));
}

HWY_INLINE Vector computeGeluErf(Vector x)
{
    // Approximates erfc with Abramowitz and Stegun's formula 7.1.26, with an error below 1.5e-7.
    const Vector z = hn::Mul(hn::Abs(x), broadcastFloat(1 / std::numbers::sqrt2_v<float>));
    const Vector t = hn::Div(broadcastFloat(1), hn::MulAdd(z, broadcastFloat(0.3275911F), broadcastFloat(1)));
    const Vector series = evaluateHorner(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
    const Vector tailProbability =
        hn::Mul(hn::Mul(hn::Mul(t, broadcastFloat(0.5F)), series), computeVectorExp(hn::Neg(hn::Mul(z, z))));
    return hn::Mul(
        x, hn::IfThenElse(hn::Lt(x, broadcastFloat(0)), tailProbability, hn::Sub(broadcastFloat(1), tailProbability)));
}

/// Approximates erf(x) as x·P(x²) / Q(x²), with the coefficients of TVM's fast_erf, which TVM attributes to Eigen.
HWY_INLINE Vector computeRationalErf(Vector x)
{
    const Vector clampedX = clipLanes(x, -4, 4);
    const Vector xSquared = hn::Mul(clampedX, clampedX);
    const Vector numerator =
        evaluateHorner(xSquared, -1.60960333262415e-02F, -2.95459980854025e-03F, -7.34990630326855e-04F,
                       -5.69250639462346e-05F, -2.10102402082508e-06F, 2.77068142495902e-08F, -2.72614225801306e-10F);
    return hn::Div(hn::Mul(clampedX, numerator),
                   evaluateHorner(xSquared, -1.42647390514189e-02F, -7.37332916720468e-03F, -1.68282697438203e-03F,
                                  -2.13374055278905e-04F, -1.45660718464996e-05F));
}

HWY_INLINE Vector computeGeluFastErf(Vector x)
{
    const Vector halfX = hn::Mul(x, broadcastFloat(0.5F));
    return hn::MulAdd(halfX, computeRationalErf(hn::Mul(x, broadcastFloat(1 / std::numbers::sqrt2_v<float>))), halfX);
}

void computeFastErfRow(std::span<const float> x, float* y)
{
    mapRows({x.data()}, {y}, {1, std::ssize(x)}, [](Vector lanes) HWY_ATTR { return computeRationalErf(lanes); });
}

HWY_INLINE Vector computeGeluTanh(Vector x)
{
    constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return multiplyBySigmoid(x, hn::Mul(x, evaluateHorner(hn::Mul(x, x), kSlope, kSlope * 0.044715F)));
}

HWY_INLINE Vector computeLeakyRelu(Vector x, Vector slope)
{
    return hn::IfThenElse(hn::Lt(x, broadcastFloat(0)), hn::Mul(x, slope), x);
}

void applyArithmeticToRows(Arithmetic op, SourceMatrix left, SourceMatrix right, TargetMatrix output, Extent extent)
{
    const auto applyBinaryOp = [&](auto function) HWY_ATTR { zipRows(left, right, output, extent, function); };
    switch (op) {
    case Arithmetic::Add:
        applyBinaryOp([](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); });
        break;
    case Arithmetic::Sub:
        applyBinaryOp([](Vector a, Vector b) HWY_ATTR { return hn::Sub(a, b); });
        break;
    case Arithmetic::Mul:
        applyBinaryOp([](Vector a, Vector b) HWY_ATTR { return hn::Mul(a, b); });
        break;
    case Arithmetic::Div:
        applyBinaryOp([](Vector a, Vector b) HWY_ATTR { return hn::Div(a, b); });
        break;
    case Arithmetic::Max:
        applyBinaryOp([](Vector a, Vector b)
                          HWY_ATTR { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); });
        break;
    case Arithmetic::Min:
        applyBinaryOp([](Vector a, Vector b)
                          HWY_ATTR { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); });
        break;
    case Arithmetic::PRelu:
        applyBinaryOp([](Vector a, Vector b) HWY_ATTR { return computeLeakyRelu(a, b); });
        break;
    }
}

void applyPointwiseToRows(const PostOp& op, SourceMatrix input, SourceMatrix operand, TargetMatrix output,
                          Extent extent)
{
    const auto applyUnaryOp = [&](auto function) HWY_ATTR { mapRows(input, output, extent, function); };
    const float alpha = op.alpha;
    const float beta = op.beta;
    const auto applyLinearMap = [=](Vector x)
                                    HWY_ATTR { return hn::MulAdd(x, broadcastFloat(alpha), broadcastFloat(beta)); };
    switch (op.kind) {
    case Pointwise::Linear:
        applyUnaryOp(applyLinearMap);
        break;
    case Pointwise::Clip:
        applyUnaryOp([=](Vector x) HWY_ATTR { return clipLanes(x, alpha, beta); });
        break;
    case Pointwise::LeakyRelu:
        applyUnaryOp([=](Vector x) HWY_ATTR { return computeLeakyRelu(x, broadcastFloat(alpha)); });
        break;
    case Pointwise::HardSigmoid:
        applyUnaryOp([=](Vector x) HWY_ATTR { return clipLanes(applyLinearMap(x), 0, 1); });
        break;
    case Pointwise::HardSwish:
        applyUnaryOp([=](Vector x) HWY_ATTR { return hn::Mul(x, clipLanes(applyLinearMap(x), 0, 1)); });
        break;
    case Pointwise::Sigmoid:
        applyUnaryOp([](Vector x) HWY_ATTR { return multiplyBySigmoid(broadcastFloat(1), x); });
        break;
    case Pointwise::Swish:
        applyUnaryOp([=](Vector x) HWY_ATTR { return multiplyBySigmoid(x, hn::Mul(x, broadcastFloat(alpha))); });
        break;
    case Pointwise::Tanh:
        applyUnaryOp([](Vector x) HWY_ATTR { return computeTanh(x); });
        break;
    case Pointwise::GeluErf:
        if (op.usesFastErf)
            applyUnaryOp([](Vector x) HWY_ATTR { return computeGeluFastErf(x); });
        else
            applyUnaryOp([](Vector x) HWY_ATTR { return computeGeluErf(x); });
        break;
    case Pointwise::GeluTanh:
        applyUnaryOp([](Vector x) HWY_ATTR { return computeGeluTanh(x); });
        break;
    case Pointwise::DivByScalar:
        applyUnaryOp([=](Vector x) HWY_ATTR { return hn::Div(x, broadcastFloat(alpha)); });
        break;
    case Pointwise::Add:
        zipRows(input, operand, output, extent,
                [=](Vector x, Vector y) HWY_ATTR { return hn::MulAdd(y, broadcastFloat(alpha), x); });
        break;
    case Pointwise::Mul:
        applyArithmeticToRows(Arithmetic::Mul, input, operand, output, extent);
        break;
    }
}

HWY_FLATTEN void clipBf16Lanes(std::span<std::uint16_t> values, float lowerBound, float upperBound)
{
    const hn::Rebind<hwy::bfloat16_t, Tag> bf16Tag;
    auto* data = reinterpret_cast<hwy::bfloat16_t*>(values.data());
    forEachChunk(std::ssize(values), [&](auto chunk) HWY_ATTR {
        const Vector x = hn::PromoteTo(kTag, hn::LoadN(bf16Tag, data + chunk.column, chunk.laneCount));
        hn::StoreN(hn::DemoteTo(bf16Tag, clipLanes(x, lowerBound, upperBound)), bf16Tag, data + chunk.column,
                   chunk.laneCount);
    });
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(applyPointwiseToRows);
HWY_EXPORT(clipBf16Lanes);
HWY_EXPORT(computeFastErfRow);
HWY_EXPORT(applyArithmeticToRows);

void applyPointwise(const PostOp& op, SourceMatrix input, SourceMatrix operand, TargetMatrix output, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(applyPointwiseToRows)(op, input, operand, output, extent);
}

void applyPostOps(std::span<const BoundPostOp> postOps, TargetMatrix result, const Strip& strip)
{
    const TargetMatrix submatrix = result.getSubmatrix(strip.firstRow, strip.firstColumn);
    for (const auto& [op, operand] : postOps)
        applyPointwise(op, {submatrix.data, submatrix.rowStride},
                       operand.getSubmatrix(strip.firstRow, strip.firstColumn), submatrix, strip.extent);
}

void clipBf16(std::span<std::uint16_t> values, float lowerBound, float upperBound)
{
    HWY_DYNAMIC_DISPATCH(clipBf16Lanes)(values, lowerBound, upperBound);
}

void computeFastErf(std::span<const float> x, float* y)
{
    HWY_DYNAMIC_DISPATCH(computeFastErfRow)(x, y);
}

void applyArithmetic(Arithmetic op, SourceMatrix left, SourceMatrix right, TargetMatrix output, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(applyArithmeticToRows)(op, left, right, output, extent);
}

} // namespace placelens::cpu
#endif
