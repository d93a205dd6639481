#pragma once

#include "backends/cpu/simd/pointwise.h"

// The float32 GEMM. The right-hand operand is split into column panels, each packed in row-major order, so that the
// weights are read sequentially and can be prefetched.

namespace placelens::cpu {

/// Result rows per register tile.
inline constexpr std::int64_t kTileRowCount = 6;

/// A tile's accumulators, one panel row and one broadcast value must fit in `registerCount` registers.
constexpr std::int64_t getVectorsPerPanel(int registerCount)
{
    return registerCount >= 32 ? 4 : 2;
}

/// Returns the number of float32 lanes in a SIMD vector on this CPU.
std::int64_t getLaneCount();

/// Returns the column count of every panel except the last.
std::int64_t getPanelWidth();

/// Returns the size of a packed matrix in floats. The panel that starts at column c has the offset `depth` · c.
std::int64_t getPackedSize(std::int64_t depth, std::int64_t columnCount);

/// `packedMatrix` must be 64-byte aligned.
void packPanels(SourceMatrix right, Extent extent, float* packedMatrix);

/// Operands of result = postOps(left · right + bias)
struct Gemm
{
    SourceMatrix left; // Starts at the strip's first row. Other operands start at the result's origin.
    TargetMatrix result;
    std::int64_t depth = 0;
    const float* bias = nullptr; // One value per column. May be null.
    std::span<const BoundPostOp> postOps;
};

/// Computes `strip`, at most one panel wide, from the packed `panel`. Runs on the calling thread.
void multiplyStrip(const Gemm& gemm, const Strip& strip, const float* panel);

} // namespace placelens::cpu
