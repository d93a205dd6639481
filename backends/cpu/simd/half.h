#pragma once

#include <cstdint>
#include <span>

// Casts between float16 and float32. On a CPU without float16 arithmetic, oneDNN's cast is not vectorized.

namespace placelens::cpu {

void upcastFloat16(const std::uint16_t* float16Values, std::span<float> values);
void downcastToFloat16(std::span<const float> values, std::uint16_t* float16Values);

} // namespace placelens::cpu
