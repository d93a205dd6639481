#pragma once

#include <cstdint>
#include <span>

namespace placelens::cpu {

/// An 8-bit integer q represents (q − zeroPoint) × scale.
struct Quantization
{
    float scale = 1;
    std::int32_t zeroPoint = 0;
    bool isSigned = false;
};

/// Interprets `byte` as int8 if `isSigned`, else as uint8.
inline std::int32_t decodeByte(std::uint8_t byte, bool isSigned)
{
    return isSigned && byte >= 128 ? byte - 256 : byte;
}

/// Rounds ties to even and saturates, as ONNX specifies. All functions below parallelize large inputs.
void quantizeValues(std::span<const float> values, const Quantization& quantization, std::uint8_t* bytes);
void dequantizeValues(const std::uint8_t* bytes, const Quantization& quantization, std::span<float> values);

/// Returns the uint8 quantization for the range of `values` extended to include 0, as in DynamicQuantizeLinear.
Quantization computeDynamicQuantization(std::span<const float> values);

} // namespace placelens::cpu
