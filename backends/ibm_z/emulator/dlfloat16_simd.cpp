#include "backends/ibm_z/emulator/dlfloat16.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/ibm_z/emulator/dlfloat16_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace placelens::ibm_z::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The f32 and DLFLOAT16 bit fields align after a 14-bit shift and an exponent bias change from 127 to 31.
constexpr int kDroppedBitCount = 14;
constexpr std::int32_t kExponentBiasDelta = (127 - 31) << 9;
constexpr std::int32_t kNinf = 0x7FFF;
constexpr std::int32_t kQuietNan = 0x7FC00000;

using FloatTag = hn::CappedTag<float, kStickLength>;
using Int32Tag = hn::RebindToSigned<FloatTag>;
using Uint16Tag = hn::Rebind<std::uint16_t, FloatTag>;

HWY_INLINE hn::Vec<Uint16Tag> swapBytesIfLittleEndian(hn::Vec<Uint16Tag> codes)
{
    return std::endian::native == std::endian::big ? codes : hn::ReverseLaneBytes(codes);
}

HWY_INLINE hn::Vec<Uint16Tag> encodeLanes(hn::Vec<FloatTag> values, Saturation saturation)
{
    const Int32Tag d;
    const auto magnitude = hn::BitCast(d, hn::Abs(values));
    const auto clampedMagnitude = hn::Min(magnitude, hn::Set(d, std::to_underlying(Saturation::None)));
    const auto roundedMagnitude =
        hn::ShiftRight<kDroppedBitCount>(hn::Add(clampedMagnitude, hn::Set(d, 1 << (kDroppedBitCount - 1))));
    const auto finiteBits = hn::Max(hn::Sub(roundedMagnitude, hn::Set(d, kExponentBiasDelta)), hn::Zero(d));
    const auto isNinf = hn::Gt(magnitude, hn::Set(d, static_cast<std::int32_t>(saturation)));
    const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(d, values)), hn::Set(d, 0x8000));
    return swapBytesIfLittleEndian(
        hn::DemoteTo(Uint16Tag(), hn::Or(sign, hn::IfThenElse(isNinf, hn::Set(d, kNinf), finiteBits))));
}

HWY_INLINE hn::Vec<FloatTag> decodeLanes(hn::Vec<Uint16Tag> bigEndianCodes)
{
    const Int32Tag d;
    const auto codes = hn::PromoteTo(d, swapBytesIfLittleEndian(bigEndianCodes));
    const auto magnitude = hn::And(codes, hn::Set(d, kNinf));
    const auto finiteBits =
        hn::IfThenZeroElse(hn::Eq(magnitude, hn::Zero(d)),
                           hn::ShiftLeft<kDroppedBitCount>(hn::Add(magnitude, hn::Set(d, kExponentBiasDelta))));
    const auto bits = hn::Or(finiteBits, hn::ShiftLeft<16>(hn::Xor(codes, magnitude)));
    return hn::BitCast(FloatTag(), hn::IfThenElse(hn::Eq(magnitude, hn::Set(d, kNinf)), hn::Set(d, kQuietNan), bits));
}

HWY_INLINE std::size_t computeStickOffset(std::size_t index, std::size_t stickStride)
{
    return index / kStickLength * stickStride + index % kStickLength;
}

void encodeSticks(std::span<const float> values, std::uint16_t* sticks, std::size_t stickStride, Saturation saturation)
{
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(FloatTag())) {
        const std::size_t remainingCount = values.size() - i;
        hn::StoreN(encodeLanes(hn::LoadN(FloatTag(), &values[i], remainingCount), saturation), Uint16Tag(),
                   sticks + computeStickOffset(i, stickStride), remainingCount);
    }
}

void decodeSticks(const std::uint16_t* sticks, std::size_t stickStride, std::span<float> values)
{
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(FloatTag())) {
        const std::size_t remainingCount = values.size() - i;
        hn::StoreN(decodeLanes(hn::LoadN(Uint16Tag(), sticks + computeStickOffset(i, stickStride), remainingCount)),
                   FloatTag(), &values[i], remainingCount);
    }
}

} // namespace
} // namespace placelens::ibm_z::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::ibm_z {

HWY_EXPORT(encodeSticks);
HWY_EXPORT(decodeSticks);

void encodeDlFloat16(std::span<const float> values, DlFloat16* sticks, std::size_t stickStride, Saturation saturation)
{
    HWY_DYNAMIC_DISPATCH(encodeSticks)(values, reinterpret_cast<std::uint16_t*>(sticks), stickStride, saturation);
}

void decodeDlFloat16(const DlFloat16* sticks, std::size_t stickStride, std::span<float> values)
{
    HWY_DYNAMIC_DISPATCH(decodeSticks)(reinterpret_cast<const std::uint16_t*>(sticks), stickStride, values);
}

void roundToDlFloat16(std::span<float> values, Saturation saturation)
{
    std::array<DlFloat16, 1024> codes{};
    for (std::size_t begin = 0; begin < values.size(); begin += codes.size()) {
        const auto chunk = values.subspan(begin, std::min(codes.size(), values.size() - begin));
        encodeDlFloat16(chunk, codes.data(), kStickLength, saturation);
        decodeDlFloat16(codes.data(), kStickLength, chunk);
    }
}

std::int64_t countSaturatedValues(std::span<const float> values, Saturation saturation)
{
    return std::ranges::count_if(values, [saturation](float value) {
        const auto magnitude = std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU;
        return magnitude > std::to_underlying(Saturation::None) && magnitude <= std::to_underlying(saturation);
    });
}

} // namespace placelens::ibm_z
#endif
