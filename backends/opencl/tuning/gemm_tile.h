#pragma once

#include "backends/opencl/gpu_limits.h"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace placelens::opencl {

/// `batchSize` GEMMs of an m × k and a k × n matrix, with the other properties that tile selection depends on.
struct GemmShape
{
    std::int64_t m = 1;
    std::int64_t n = 1;
    std::int64_t k = 1;
    std::int64_t batchSize = 1;
    bool isHalf = false;
    bool adjLhs = false; // The left operand is stored as k × m.
    bool adjRhs = false; // The right operand is stored as n × k.
    /// The row count of the right operand as an OpenCL image. 0 if the operand's padding is locked, as in a view into
    /// a wider tensor, whose row pitch cannot change.
    std::int64_t imageRowCount = 0;

    std::array<std::int64_t, 4> getSizes() const { return {m, n, k, batchSize}; }
    double computeFlops() const;
    /// The right operand's row length in memory, in elements.
    std::int64_t getStoredRowLength() const { return adjRhs ? k : n; }
    auto operator<=>(const GemmShape&) const = default;
};

/// Formats `shape` as "128×768×64", with a prefix such as "12 of " for a batch, followed by the type and the
/// transposes.
std::string formatGemmShape(const GemmShape& shape);

/// The parameters of the GEMM kernel.
struct GemmTile
{
    int itemRowCount = 1;    // M0 in the Arm Compute Library.
    int itemColumnCount = 1; // N0 in the Arm Compute Library.
    int groupRowCount = 1;
    int groupColumnCount = 1;
    int depthStep = 1; // K0 in the Arm Compute Library.
    int vectorWidth = 1;
    int clusterSize = 1; // Work-groups per column before the launch order moves to the next column.
    bool usesLocalMemory = false;
    bool usesDoubleBuffer = false;
    bool padsLhs = false;
    bool padsRhs = false;
    bool usesSplitK = false;
    bool usesImage = false;

    int getGroupSize() const { return groupRowCount * groupColumnCount; }
    int getBlockRowCount() const { return itemRowCount * groupRowCount; }
    int getBlockColumnCount() const { return itemColumnCount * groupColumnCount; }
    auto operator<=>(const GemmTile&) const = default;
};

/// Formats `tile` as "4x8 group=8x16 k=16 vector=4 local". parseGemmTile is the inverse, and throws on a tile that the
/// kernel does not support.
std::string formatGemmTile(const GemmTile& tile);
GemmTile parseGemmTile(std::string_view text);

/// Clamps the per-work-item block of `tile` to `shape`. A tile that uses local memory is returned unchanged.
GemmTile shrinkTileToFit(GemmTile tile, const GemmShape& shape);

/// Halves the larger dimension of the work-group until it has at most `maxGroupSize` work-items. Requires
/// `maxGroupSize` > 0.
GemmTile shrinkWorkGroup(GemmTile tile, int maxGroupSize);

/// Returns the reason why `tile` cannot run `shape` within `limits`, or an empty string if it can.
std::string checkTileSupport(const GemmTile& tile, const GemmShape& shape, const GpuLimits& limits);

/// The partitioning of a GEMM into work-groups.
struct GemmGrid
{
    std::int64_t groupCount = 1;
    std::int64_t sliceCount = 1; // Split-K slices.
    std::int64_t sliceDepth = 1;
    double utilization = 1; // Useful FLOPs / executed FLOPs. The rest is padding at the matrix edges.
};

GemmGrid computeGemmGrid(const GemmTile& tile, const GemmShape& shape, const GpuLimits& limits);

} // namespace placelens::opencl
