#pragma once

#include "backends/cpu/simd/gemm.h"
#include "backends/runtime/memory.h"

#include <algorithm>

// Helpers shared by the attention kernels. Each thread packs one head's keys and values, then iterates over query
// blocks.

namespace placelens::cpu {

/// Queries per block, chosen so that a block's scores stay in cache.
inline constexpr std::int64_t kQueryBlockSize = 4 * kTileRowCount;

constexpr std::int64_t alignFloatCount(std::int64_t floatCount)
{
    return static_cast<std::int64_t>(alignSize(static_cast<std::size_t>(floatCount) * sizeof(float)) / sizeof(float));
}

/// GEMM with a packed right-hand matrix of `gemm.depth + unusedDepth` rows. The last `unusedDepth` rows are not read.
inline void multiplyByPackedMatrix(const Gemm& gemm, const float* packedMatrix, Extent extent,
                                   std::int64_t unusedDepth = 0)
{
    const std::int64_t panelWidth = getPanelWidth();
    for (std::int64_t column = 0; column < extent.columnCount; column += panelWidth)
        multiplyStrip(gemm, {0, column, {extent.rowCount, std::min(panelWidth, extent.columnCount - column)}},
                      packedMatrix + (gemm.depth + unusedDepth) * column);
}

} // namespace placelens::cpu
