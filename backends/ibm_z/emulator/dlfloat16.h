#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// DLFLOAT16 has a sign, 6 bits of exponent and 9 of fraction. It has no subnormals, and one code, NINF, for both NaN
// and infinity. Encoding rounds to nearest, with ties away from zero.

namespace placelens::ibm_z {

/// A DLFLOAT16 value in the NNPA's memory format (big-endian).
enum class DlFloat16 : std::uint16_t {};

/// Number of values per stick, the NNPA's storage block along the innermost dimension.
inline constexpr std::size_t kStickLength = 64;

/// Overflow handling for magnitudes above the DLFLOAT16 maximum, 8,573,157,376. Each enumerator's value is the largest
/// f32 bit pattern that is clamped.
enum class Saturation : std::uint32_t {
    None = 0x4FFF9FFF,   // Overflow yields NINF, as in the result of an op.
    Finite = 0x7F7FFFFF, // Finite values are clamped, as in zDNN's run-time tensor conversion.
    All = 0x7F800000,    // Infinity is clamped too, as in the compiler's constant conversion.
};

/// Encodes `values` in blocks of kStickLength, which start `stickStride` elements apart in `sticks`.
void encodeDlFloat16(std::span<const float> values, DlFloat16* sticks, std::size_t stickStride, Saturation saturation);

/// The inverse of encodeDlFloat16. NINF decodes to NaN.
void decodeDlFloat16(const DlFloat16* sticks, std::size_t stickStride, std::span<float> values);

/// Rounds each element of `values` to DLFLOAT16 precision, by encoding and decoding.
void roundToDlFloat16(std::span<float> values, Saturation saturation);

/// Returns the number of `values` that encoding with `saturation` would clamp.
std::int64_t countSaturatedValues(std::span<const float> values, Saturation saturation);

} // namespace placelens::ibm_z
