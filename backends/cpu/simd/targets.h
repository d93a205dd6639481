#pragma once

// Include before Highway in a _simd file. Each target adds a compilation pass, so only targets that differ in float32
// arithmetic are enabled. Scalable vector targets are disabled because register tiles are arrays of vectors.
#define HWY_DISABLED_TARGETS                                                                                           \
    (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_Z14 | HWY_EMU128 | HWY_SCALAR))
