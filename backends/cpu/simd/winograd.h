#pragma once

#include "backends/cpu/convolution/convolution_methods.h"
#include "backends/cpu/simd/matrix.h"

#include <array>

// The transforms of F(4×4, 3×3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016). A
// filter and an input tile are each transformed into 36 planes, which are multiplied plane by plane.

namespace placelens::cpu {

/// The interpolation points are 0, ±kInnerPoint, ±kOuterPoint and infinity. These points give a much smaller rounding
/// error than ±1 and ±2.
inline constexpr float kInnerPoint = 0.625F;
inline constexpr float kOuterPoint = 1.5F;

/// Pointers to the channels of each pixel of a tile, in row-major order.
using TileInputPointers = std::array<const float*, WinogradTiles::kPlaneCount>;
using TileResultPointers = std::array<float*, WinogradTiles::kOutputTileSize * WinogradTiles::kOutputTileSize>;

std::array<float, WinogradTiles::kPlaneCount> transformFilter(const float* taps);

/// Writes the channels of each transformed plane to one row of `planes`.
void transformInputs(const TileInputPointers& pixels, TargetMatrix planes, std::int64_t channelCount);

/// Transforms the GEMM results in `planes` back to `pixels`, and adds `bias`.
void transformResults(SourceMatrix planes, const float* bias, const TileResultPointers& pixels,
                      std::int64_t channelCount);

} // namespace placelens::cpu
