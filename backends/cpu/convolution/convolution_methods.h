#pragma once

#include "core/model/graph.h"

#include <optional>

// Selects the convolutions that the cpu backend does not run as a direct convolution. The backend's kernels and its
// cost model share these rules.

namespace placelens::cpu {

/// Whether `node` is a 1×1 convolution with so few pixels that loading the weights dominates. The backend's own GEMM
/// hides the memory latency better than oneDNN does.
bool shouldLowerConvToMatMul(const Graph& graph, const Node& node);

/// Winograd's F(4×4, 3×3) computes a 4×4 output tile from a 6×6 input tile, in 36 multiplications rather than 144.
struct WinogradTiles
{
    static constexpr std::int64_t kOutputTileSize = 4;
    static constexpr std::int64_t kInputTileSize = 6;
    static constexpr std::int64_t kPlaneCount = kInputTileSize * kInputTileSize;
    static constexpr double kWeightGrowthFactor = kPlaneCount / 9.0;

    std::int64_t imageCount = 1;
    std::int64_t rowCount = 1;
    std::int64_t columnCount = 1;

    std::int64_t getTileCount() const { return imageCount * rowCount * columnCount; }
};

/// Empty unless `node` is a 3×3 Conv with constant weights whose saving exceeds the cost of the transforms and the
/// larger weights.
std::optional<WinogradTiles> findWinogradTiles(const Graph& graph, const Node& node);

} // namespace placelens::cpu
