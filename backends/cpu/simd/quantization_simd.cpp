#include "backends/cpu/simd/quantization.h"

#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/quantization_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using Int32Tag = hn::RebindToSigned<FloatTag>;
using UInt8Tag = hn::Rebind<std::uint8_t, FloatTag>;

/// Flipping the sign bit of an int8 gives a uint8 that is larger by the returned offset.
HWY_INLINE std::uint8_t getSignOffset(const Quantization& quantization)
{
    return quantization.isSigned ? 128 : 0;
}

void quantizeLanes(std::span<const float> values, Quantization quantization, std::uint8_t* bytes)
{
    const FloatTag d;
    const auto scale = hn::Set(d, quantization.scale);
    const auto zeroPoint = hn::Set(d, static_cast<float>(quantization.zeroPoint + getSignOffset(quantization)));
    const auto signMask = hn::Set(UInt8Tag(), getSignOffset(quantization));
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
        const auto quantizedValues =
            hn::Add(hn::Round(hn::Div(hn::LoadN(d, &values[i], values.size() - i), scale)), zeroPoint);
        const auto saturatedValues = hn::DemoteTo(UInt8Tag(), hn::ConvertTo(Int32Tag(), quantizedValues));
        hn::StoreN(hn::Xor(saturatedValues, signMask), UInt8Tag(), bytes + i, values.size() - i);
    }
}

void dequantizeLanes(const std::uint8_t* bytes, Quantization quantization, std::span<float> values)
{
    const FloatTag d;
    const auto scale = hn::Set(d, quantization.scale);
    const auto zeroPoint = hn::Set(Int32Tag(), quantization.zeroPoint + getSignOffset(quantization));
    const auto signMask = hn::Set(UInt8Tag(), getSignOffset(quantization));
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
        const auto int32Values =
            hn::PromoteTo(Int32Tag(), hn::Xor(hn::LoadN(UInt8Tag(), bytes + i, values.size() - i), signMask));
        hn::StoreN(hn::Mul(hn::ConvertTo(d, hn::Sub(int32Values, zeroPoint)), scale), d, &values[i], values.size() - i);
    }
}

std::ranges::minmax_result<float> computeRangeWithZero(std::span<const float> values)
{
    const FloatTag d;
    auto minValue = hn::Zero(d);
    auto maxValue = hn::Zero(d);
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
        const auto lanes = hn::LoadN(d, &values[i], values.size() - i);
        minValue = hn::Min(minValue, lanes);
        maxValue = hn::Max(maxValue, lanes);
    }
    return {hn::ReduceMin(d, minValue), hn::ReduceMax(d, maxValue)};
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(quantizeLanes);
HWY_EXPORT(dequantizeLanes);
HWY_EXPORT(computeRangeWithZero);

void quantizeValues(std::span<const float> values, const Quantization& quantization, std::uint8_t* bytes)
{
    parallelFor(std::ssize(values), 1, [&](std::int64_t begin, std::int64_t end) {
        HWY_DYNAMIC_DISPATCH(quantizeLanes)({values.begin() + begin, values.begin() + end}, quantization,
                                            bytes + begin);
    });
}

void dequantizeValues(const std::uint8_t* bytes, const Quantization& quantization, std::span<float> values)
{
    parallelFor(std::ssize(values), 1, [&](std::int64_t begin, std::int64_t end) {
        HWY_DYNAMIC_DISPATCH(dequantizeLanes)(bytes + begin, quantization,
                                              {values.begin() + begin, values.begin() + end});
    });
}

Quantization computeDynamicQuantization(std::span<const float> values)
{
    float minValue = 0;
    float maxValue = 0;
    parallelFor(std::ssize(values), 1, [&](std::int64_t begin, std::int64_t end) {
        const auto range = HWY_DYNAMIC_DISPATCH(computeRangeWithZero)({values.begin() + begin, values.begin() + end});
#pragma omp critical
        {
            minValue = std::min(minValue, range.min);
            maxValue = std::max(maxValue, range.max);
        }
    });
    const float scale = maxValue == minValue ? 1 : (maxValue - minValue) / 255;
    return {scale, static_cast<std::int32_t>(std::fmin(std::fmax(std::nearbyint(-minValue / scale), 0.0F), 255.0F))};
}

} // namespace placelens::cpu
#endif
