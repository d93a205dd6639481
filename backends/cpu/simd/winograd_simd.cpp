#include "backends/cpu/simd/winograd.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

constexpr std::size_t kInputTileSize = WinogradTiles::kInputTileSize;
constexpr std::size_t kOutputTileSize = WinogradTiles::kOutputTileSize;
constexpr float kInnerPointSquared = kInnerPoint * kInnerPoint;
constexpr float kOuterPointSquared = kOuterPoint * kOuterPoint;

using TileLine = std::array<Vector, kInputTileSize>;

HWY_INLINE TileLine transformInputLine(const TileLine& x)
{
    const auto addScaledVector = [](Vector a, float factor, Vector b)
                                     HWY_ATTR { return hn::MulAdd(broadcastFloat(factor), b, a); };
    const auto computeEndpoint = [&](std::size_t firstIndex) HWY_ATTR {
        return addScaledVector(
            addScaledVector(x[firstIndex + 4], -kInnerPointSquared - kOuterPointSquared, x[firstIndex + 2]),
            kInnerPointSquared * kOuterPointSquared, x[firstIndex]);
    };
    const Vector innerEvenTerm = addScaledVector(x[4], -kOuterPointSquared, x[2]);
    const Vector innerOddTerm = addScaledVector(x[3], -kOuterPointSquared, x[1]);
    const Vector outerEvenTerm = addScaledVector(x[4], -kInnerPointSquared, x[2]);
    const Vector outerOddTerm = addScaledVector(x[3], -kInnerPointSquared, x[1]);
    return {computeEndpoint(0),
            addScaledVector(innerEvenTerm, kInnerPoint, innerOddTerm),
            addScaledVector(innerEvenTerm, -kInnerPoint, innerOddTerm),
            addScaledVector(outerEvenTerm, kOuterPoint, outerOddTerm),
            addScaledVector(outerEvenTerm, -kOuterPoint, outerOddTerm),
            computeEndpoint(1)};
}

HWY_INLINE std::array<Vector, kOutputTileSize> transformResultLine(const TileLine& x)
{
    const Vector innerEvenTerm = hn::Add(x[1], x[2]);
    const Vector innerOddTerm = hn::Mul(hn::Sub(x[1], x[2]), broadcastFloat(kInnerPoint));
    const Vector outerEvenTerm = hn::Add(x[3], x[4]);
    const Vector outerOddTerm = hn::Mul(hn::Sub(x[3], x[4]), broadcastFloat(kOuterPoint));
    return {hn::Add(x[0], hn::Add(innerEvenTerm, outerEvenTerm)), hn::Add(innerOddTerm, outerOddTerm),
            hn::MulAdd(innerEvenTerm, broadcastFloat(kInnerPointSquared),
                       hn::Mul(outerEvenTerm, broadcastFloat(kOuterPointSquared))),
            hn::MulAdd(innerOddTerm, broadcastFloat(kInnerPointSquared),
                       hn::MulAdd(outerOddTerm, broadcastFloat(kOuterPointSquared), x[5]))};
}

/// Transforms the columns of a 6×6 tile and then the rows. `loadVector` and `storeVector` take a row-major index.
template <std::size_t TileSize, typename LoadVector, typename TransformLine, typename StoreVector>
HWY_INLINE void transformTile(const LoadVector& loadVector, const TransformLine& transformLine,
                              const StoreVector& storeVector)
{
    std::array<TileLine, TileSize> rows;
#pragma GCC unroll 6
    for (std::size_t column = 0; column < kInputTileSize; ++column) {
        const auto loadElement = [&](std::size_t row) HWY_ATTR { return loadVector(row * kInputTileSize + column); };
        const auto line = transformLine(
            TileLine{loadElement(0), loadElement(1), loadElement(2), loadElement(3), loadElement(4), loadElement(5)});
#pragma GCC unroll 6
        for (std::size_t row = 0; row < TileSize; ++row)
            rows[row][column] = line[row];
    }
#pragma GCC unroll 6
    for (std::size_t row = 0; row < TileSize; ++row) {
        const auto line = transformLine(rows[row]);
#pragma GCC unroll 6
        for (std::size_t column = 0; column < TileSize; ++column)
            storeVector(row * TileSize + column, line[column]);
    }
}

HWY_FLATTEN void transformInputTile(const TileInputPointers& pixels, TargetMatrix planes, std::int64_t channelCount)
{
    forEachChunk(channelCount, [&](auto chunk) HWY_ATTR {
        transformTile<kInputTileSize>([&](std::size_t pixel) HWY_ATTR { return chunk.load(pixels[pixel]); },
                                      [](const TileLine& line) HWY_ATTR { return transformInputLine(line); },
                                      [&](std::size_t plane, Vector x) HWY_ATTR {
                                          chunk.store(x, planes.getRow(static_cast<std::int64_t>(plane)));
                                      });
    });
}

HWY_FLATTEN void transformResultTile(SourceMatrix planes, const float* bias, const TileResultPointers& pixels,
                                     std::int64_t channelCount)
{
    forEachChunk(channelCount, [&](auto chunk) HWY_ATTR {
        const Vector addend = chunk.load(bias);
        transformTile<kOutputTileSize>(
            [&](std::size_t plane) HWY_ATTR { return chunk.load(planes.getRow(static_cast<std::int64_t>(plane))); },
            [](const TileLine& line) HWY_ATTR { return transformResultLine(line); },
            [&](std::size_t pixel, Vector x) HWY_ATTR { chunk.store(hn::Add(x, addend), pixels[pixel]); });
    });
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(transformInputTile);
HWY_EXPORT(transformResultTile);

std::array<float, WinogradTiles::kPlaneCount> transformFilter(const float* taps)
{
    // `taps` are polynomial coefficients. The value at each interpolation point is divided by that point's differences
    // from the other points.
    const auto transformFilterLine = [](double constantTerm, double linearTerm, double quadraticTerm) {
        constexpr double kInnerPoint64 = kInnerPoint;
        constexpr double kOuterPoint64 = kOuterPoint;
        const auto evaluateAtPoint = [&](double x, double otherX) {
            return (constantTerm + x * (linearTerm + x * quadraticTerm)) * (0.5 / (x * x * (x * x - otherX * otherX)));
        };
        return std::array{constantTerm * (1 / (kInnerPoint64 * kInnerPoint64 * kOuterPoint64 * kOuterPoint64)),
                          evaluateAtPoint(kInnerPoint64, kOuterPoint64),
                          evaluateAtPoint(-kInnerPoint64, kOuterPoint64),
                          evaluateAtPoint(kOuterPoint64, kInnerPoint64),
                          evaluateAtPoint(-kOuterPoint64, kInnerPoint64),
                          quadraticTerm};
    };
    const std::array columns{transformFilterLine(taps[0], taps[3], taps[6]),
                             transformFilterLine(taps[1], taps[4], taps[7]),
                             transformFilterLine(taps[2], taps[5], taps[8])};
    std::array<float, WinogradTiles::kPlaneCount> planes{};
    auto* destination = planes.data();
    for (std::size_t row = 0; row < WinogradTiles::kInputTileSize; ++row)
        destination =
            std::ranges::copy(transformFilterLine(columns[0][row], columns[1][row], columns[2][row]), destination).out;
    return planes;
}

void transformInputs(const TileInputPointers& pixels, TargetMatrix planes, std::int64_t channelCount)
{
    HWY_DYNAMIC_DISPATCH(transformInputTile)(pixels, planes, channelCount);
}

void transformResults(SourceMatrix planes, const float* bias, const TileResultPointers& pixels,
                      std::int64_t channelCount)
{
    HWY_DYNAMIC_DISPATCH(transformResultTile)(planes, bias, pixels, channelCount);
}

} // namespace placelens::cpu
#endif
