#include "backends/cpu/simd/half.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/half_simd.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using Float16Tag = hn::Rebind<hwy::float16_t, FloatTag>;
using BitsTag = hn::Rebind<std::uint16_t, FloatTag>;

void upcastLanes(const std::uint16_t* float16Values, std::span<float> values)
{
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(FloatTag())) {
        const auto lanes = hn::BitCast(Float16Tag(), hn::LoadN(BitsTag(), float16Values + i, values.size() - i));
        hn::StoreN(hn::PromoteTo(FloatTag(), lanes), FloatTag(), &values[i], values.size() - i);
    }
}

void downcastLanes(std::span<const float> values, std::uint16_t* float16Values)
{
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(FloatTag())) {
        const auto lanes = hn::DemoteTo(Float16Tag(), hn::LoadN(FloatTag(), &values[i], values.size() - i));
        hn::StoreN(hn::BitCast(BitsTag(), lanes), BitsTag(), float16Values + i, values.size() - i);
    }
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(upcastLanes);
HWY_EXPORT(downcastLanes);

void upcastFloat16(const std::uint16_t* float16Values, std::span<float> values)
{
    HWY_DYNAMIC_DISPATCH(upcastLanes)(float16Values, values);
}

void downcastToFloat16(std::span<const float> values, std::uint16_t* float16Values)
{
    HWY_DYNAMIC_DISPATCH(downcastLanes)(values, float16Values);
}

} // namespace placelens::cpu
#endif
