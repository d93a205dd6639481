#include "backends/opencl/devices.h"
#include "backends/opencl/tuning/gemm_probe.h"

#include <gtest/gtest.h>

#include <set>

namespace placelens::test {
namespace {

/// A tile, with the GEMM data type and transposes of its tuning rule or table.
using TileCase = std::pair<opencl::GemmTile, opencl::GemmShape>;

std::set<TileCase> collectTileCases(const opencl::TuningTarget& target)
{
    std::set<TileCase> tileCases;
    // A rule applies to all transpose combinations, so the cases cycle through adjLhs and adjRhs.
    for (const opencl::TuningTarget::Rule& rule : target.rules)
        tileCases.insert(
            {rule.tile,
             {.isHalf = rule.isHalf, .adjLhs = tileCases.size() % 2 == 1, .adjRhs = tileCases.size() % 4 >= 2}});
    for (const opencl::TuningTarget::Table& table : target.tables) {
        for (const opencl::TuningTarget::Row& row : table.rows)
            tileCases.insert({row.tile, {.isHalf = table.isHalf, .adjLhs = table.adjLhs, .adjRhs = table.adjRhs}});
    }
    return tileCases;
}

class GemmTileKernelTest : public testing::TestWithParam<std::string>
{
};

TEST_P(GemmTileKernelTest, IsCorrectOnUnalignedShapes)
{
    std::vector<std::string> notices;
    const opencl::GpuLimits& limits = opencl::requireDevice().limits;
    int testedCount = 0;
    for (auto [tile, shape] : collectTileCases(opencl::getTuningTarget(GetParam(), notices))) {
        // Sizes: several blocks plus a partial block, and less than one block. Image tiles need multiples of 4.
        const std::int64_t alignment = tile.usesImage ? 4 : 1;
        const std::array<std::array<std::int64_t, 4>, 2> sizes{
            {{std::int64_t{2} * tile.getBlockRowCount() + 3, tile.getBlockColumnCount() + 3 * alignment,
              std::int64_t{3} * tile.depthStep + 5 * alignment, 2},
             {tile.itemRowCount + 1, tile.itemColumnCount + alignment, 3 * alignment, 1}}};
        for (const auto& size : sizes) {
            std::tie(shape.m, shape.n, shape.k, shape.batchSize) = size;
            const opencl::GemmProbe probe(shape);
            if (const std::string rejectionReason = opencl::checkTileSupport(tile, probe.getShape(), limits);
                !rejectionReason.empty()) {
                EXPECT_FALSE(limits.isCpu) << rejectionReason; // A tile may exceed the limits of a GPU only.
                continue;
            }
            EXPECT_NO_THROW(probe.prepareBenchmark(tile, limits))
                << opencl::formatGemmTile(tile) << " on " << opencl::formatGemmShape(shape);
            ++testedCount;
        }
    }
    EXPECT_GT(testedCount, 0);
}

INSTANTIATE_TEST_SUITE_P(OpenCl, GemmTileKernelTest, testing::ValuesIn(opencl::listTuningTargetNames()),
                         [](const auto& paramInfo) { return paramInfo.param; });

} // namespace
} // namespace placelens::test
