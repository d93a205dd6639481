#include "backends/cpu/simd/gemm.h"

#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pointwise.h"
#include "backends/cpu/simd/prefetch.h"
#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gemm_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kPanelVectors = getVectorsPerPanel(HWY_REGISTERS);

/// Maximum panel rows per depth block, chosen so that the current and the next block fit in the L2 cache.
constexpr std::int64_t kMaxBlockDepth = 768;

/// The depth blocks of a segment are accumulated in float32, and the segment sums in float64.
constexpr std::int64_t kMaxSegmentDepth = 32 * kMaxBlockDepth;

struct Tile
{
    SourceMatrix left;
    const float* panel = nullptr;
    std::int64_t depth = 0;
    SourceMatrix addend; // A bias, partial sums, or null. Added last, so that small terms are not absorbed.
    TargetMatrix result;
    std::size_t tailLaneCount = 0;
    const float* prefetchAddress = nullptr; // Weights for a later tile.
    std::int64_t prefetchStride = 0;
};

template <std::int64_t RowCount, std::int64_t VectorCount>
HWY_FLATTEN void multiplyTile(const Tile& sourceTile)
{
    const Tile tile = sourceTile; // The local copy cannot alias the result and stays in registers.
    std::array<std::array<Vector, VectorCount>, RowCount> sums;
#pragma GCC unroll 24
    for (std::int64_t i = 0; i < RowCount * VectorCount; ++i) {
        const std::int64_t row = i / VectorCount;
        const std::int64_t vectorIndex = i % VectorCount;
        prefetchForWriting(tile.result.getRow(row) + vectorIndex * kLanes);
        sums[row][vectorIndex] = hn::Zero(kTag);
    }

    const float* left = tile.left.data;
    const float* prefetchAddress = tile.prefetchAddress;
    const float* panelEnd = tile.panel + tile.depth * VectorCount * kLanes;
    for (const float* panel = tile.panel; panel != panelEnd; panel += VectorCount * kLanes) {
        __builtin_prefetch(prefetchAddress, 0, 2);
        prefetchAddress += tile.prefetchStride;
#pragma GCC unroll 24
        for (std::int64_t i = 0; i < RowCount * VectorCount; ++i) {
            Vector& sum = sums[i / VectorCount][i % VectorCount];
            sum = hn::MulAdd(hn::Set(kTag, left[i / VectorCount * tile.left.rowStride]),
                             hn::Load(kTag, panel + i % VectorCount * kLanes), sum);
        }
        left += tile.left.columnStride;
    }

#pragma GCC unroll 24
    for (std::int64_t i = 0; i < RowCount * VectorCount; ++i) {
        const std::int64_t row = i / VectorCount;
        const std::int64_t vectorIndex = i % VectorCount;
        const auto storeSum = [&](auto chunk) HWY_ATTR {
            const Vector sum = sums[row][vectorIndex];
            chunk.store(tile.addend.data ? hn::Add(sum, chunk.load(tile.addend.getRow(row))) : sum,
                        tile.result.getRow(row));
        };
        if (vectorIndex + 1 < VectorCount)
            storeSum(Chunk<true>{vectorIndex * kLanes, kLanes});
        else
            storeSum(Chunk<false>{vectorIndex * kLanes, tile.tailLaneCount});
    }
}

template <std::int64_t... Shapes>
constexpr auto makeTileKernels(std::integer_sequence<std::int64_t, Shapes...> /*shapes*/)
{
    return std::array{&multiplyTile<Shapes / kPanelVectors + 1, Shapes % kPanelVectors + 1>...};
}

constexpr auto kTileKernels =
    makeTileKernels(std::make_integer_sequence<std::int64_t, kTileRowCount * kPanelVectors>());

void prefetchOperands(const Gemm& gemm, const Strip& tile)
{
    for (const auto& [op, operand] : gemm.postOps) {
        if (op.variesByRow)
            prefetchRows(operand.getSubmatrix(tile.firstRow, tile.firstColumn), tile.extent);
    }
}

/// Accumulates `depth` panel rows, starting at `depthOffset`, into the segment that starts at row `segmentBegin`.
void multiplyDepthBlock(const Gemm& gemm, const Strip& strip, const float* panel, std::int64_t segmentBegin,
                        std::int64_t depthOffset, std::int64_t depth)
{
    const auto [rowCount, columnCount] = strip.extent;
    const std::int64_t vectorCount = hwy::DivCeil(columnCount, kLanes);
    const std::int64_t panelWidth = vectorCount * kLanes;
    const std::int64_t tileCount = hwy::DivCeil(rowCount, kTileRowCount);
    const TargetMatrix result = gemm.result.getSubmatrix(strip.firstRow, strip.firstColumn);
    const SourceMatrix bias{gemm.bias && segmentBegin == 0 ? gemm.bias + strip.firstColumn : nullptr, 0};
    // The tiles of this depth block jointly prefetch the next block, which is adjacent in memory.
    Tile tile{.left = gemm.left.getSubmatrix(0, depthOffset),
              .panel = panel + depthOffset * panelWidth,
              .depth = depth,
              .addend = depthOffset > segmentBegin ? SourceMatrix{result.data, result.rowStride} : bias,
              .result = result,
              .tailLaneCount = static_cast<std::size_t>(columnCount - panelWidth + kLanes),
              .prefetchAddress = panel + (depthOffset + depth) * panelWidth,
              .prefetchStride = std::min(hwy::DivCeil(panelWidth, tileCount), kCacheLineFloats)};

    for (std::int64_t tileIndex = 0, row = strip.firstRow; tileIndex < tileCount; ++tileIndex) {
        // Balance the tile heights, because a tile with few rows cannot saturate the FMA units.
        const std::int64_t tileRowCount = rowCount / tileCount + (tileIndex < rowCount % tileCount ? 1 : 0);
        if (depthOffset + depth == gemm.depth)
            prefetchOperands(gemm, {row, strip.firstColumn, {tileRowCount, columnCount}});
        kTileKernels[static_cast<std::size_t>((tileRowCount - 1) * kPanelVectors + vectorCount - 1)](tile);
        tile.left.data = tile.left.getRow(tileRowCount);
        tile.addend.data = tile.addend.getRow(tileRowCount);
        tile.result.data = tile.result.getRow(tileRowCount);
        tile.prefetchAddress += depth * tile.prefetchStride;
        row += tileRowCount;
    }
}

/// Computes the partial GEMM over the panel rows [begin, end), and overwrites the result.
void multiplySegment(const Gemm& gemm, const Strip& strip, const float* panel, std::int64_t begin, std::int64_t end)
{
    const std::int64_t blockDepth = hwy::DivCeil(end - begin, hwy::DivCeil(end - begin, kMaxBlockDepth));
    for (std::int64_t depthOffset = begin; depthOffset < end; depthOffset += blockDepth)
        multiplyDepthBlock(gemm, strip, panel, begin, depthOffset, std::min(blockDepth, end - depthOffset));
}

void multiplySegments(const Gemm& gemm, const Strip& strip, const float* panel)
{
    constexpr std::int64_t kBlockRowCount = 8 * kTileRowCount;
    const std::int64_t columnCount = strip.extent.columnCount;
    for (std::int64_t row = 0; row < strip.extent.rowCount; row += kBlockRowCount) {
        const Strip block{strip.firstRow + row,
                          strip.firstColumn,
                          {std::min(kBlockRowCount, strip.extent.rowCount - row), columnCount}};
        const TargetMatrix result = gemm.result.getSubmatrix(block.firstRow, block.firstColumn);
        Gemm blockGemm = gemm;
        blockGemm.left = gemm.left.getSubmatrix(row, 0);
        std::array<double, kBlockRowCount * kPanelVectors * kLanes> float64Sums{};
        for (std::int64_t begin = 0; begin < gemm.depth; begin += kMaxSegmentDepth) {
            multiplySegment(blockGemm, block, panel, begin, std::min(begin + kMaxSegmentDepth, gemm.depth));
            for (std::int64_t i = 0; i < block.extent.rowCount * columnCount; ++i) {
                float& sum = result.getRow(i / columnCount)[i % columnCount];
                float64Sums[i] += sum;
                sum = static_cast<float>(float64Sums[i]);
            }
        }
    }
}

void multiplyTiles(const Gemm& gemm, const Strip& strip, const float* panel)
{
    if (gemm.depth <= kMaxSegmentDepth)
        multiplySegment(gemm, strip, panel, 0, gemm.depth);
    else
        multiplySegments(gemm, strip, panel);
    applyPostOps(gemm.postOps, gemm.result, strip);
}

Extent getPanelShape()
{
    return {kPanelVectors, kLanes};
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(multiplyTiles);
HWY_EXPORT(getPanelShape);

std::int64_t getLaneCount()
{
    return HWY_DYNAMIC_DISPATCH(getPanelShape)().columnCount;
}

std::int64_t getPanelWidth()
{
    const auto [vectorCount, laneCount] = HWY_DYNAMIC_DISPATCH(getPanelShape)();
    return vectorCount * laneCount;
}

std::int64_t getPackedSize(std::int64_t depth, std::int64_t columnCount)
{
    const std::int64_t laneCount = getLaneCount();
    return depth * hwy::DivCeil(columnCount, laneCount) * laneCount;
}

void packPanels(SourceMatrix right, Extent extent, float* packedMatrix)
{
    const std::int64_t panelWidth = getPanelWidth();
    for (std::int64_t firstColumn = 0; firstColumn < extent.columnCount; firstColumn += panelWidth) {
        const std::int64_t columnCount = std::min(panelWidth, extent.columnCount - firstColumn);
        const TargetMatrix panel{packedMatrix + extent.rowCount * firstColumn, getPackedSize(1, columnCount)};
        // Padding lanes are never stored, but stale denormals in them could slow the GEMM.
        if (columnCount < panel.rowStride)
            std::fill_n(panel.data, extent.rowCount * panel.rowStride, 0.0F);
        copyMatrix(right.getSubmatrix(0, firstColumn), panel, {extent.rowCount, columnCount});
    }
}

void multiplyStrip(const Gemm& gemm, const Strip& strip, const float* panel)
{
    HWY_DYNAMIC_DISPATCH(multiplyTiles)(gemm, strip, panel);
}

} // namespace placelens::cpu
#endif
