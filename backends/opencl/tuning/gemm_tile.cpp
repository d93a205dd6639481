#include "backends/opencl/tuning/gemm_tile.h"

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace placelens::opencl {
namespace {

using TileFlag = std::pair<std::string_view, bool GemmTile::*>;
constexpr std::array<TileFlag, 6> kTileFlags{{{"local", &GemmTile::usesLocalMemory},
                                              {"double", &GemmTile::usesDoubleBuffer},
                                              {"pad-lhs", &GemmTile::padsLhs},
                                              {"pad-rhs", &GemmTile::padsRhs},
                                              {"split", &GemmTile::usesSplitK},
                                              {"image", &GemmTile::usesImage}}};

int parseTileSize(std::string_view text)
{
    const auto size = parseNumber<int>(text);
    if (!size || *size < 1 || *size > 1024)
        throw Error("'{}' is not a valid tile size; expected an integer from 1 to 1024.", text);
    return *size;
}

std::pair<int, int> parseTileBlock(std::string_view text)
{
    const auto sizes = splitAndTrim(text, 'x');
    if (sizes.size() != 2)
        throw Error("'{}' is not a valid tile parameter; expected ROWSxCOLUMNS, as in 4x8.", text);
    return {parseTileSize(sizes[0]), parseTileSize(sizes[1])};
}

std::string checkImageSupport(const GemmTile& tile, const GemmShape& shape, const GpuLimits& limits)
{
    const int readWidth = shape.adjRhs ? tile.depthStep : tile.itemColumnCount;
    const std::int64_t rowLength = shape.getStoredRowLength();
    if (limits.maxImageSize == 0)
        return "the device does not support images";
    if (shape.imageRowCount == 0)
        return "the right operand's padding is locked";
    if (rowLength % 4 != 0)
        return fmt::format("the right operand's rows have {} elements, and an image needs a multiple of 4", rowLength);
    if (readWidth != 4 && readWidth != 8 && readWidth != 16)
        return fmt::format("an image is read 4, 8 or 16 elements at a time, not {}", readWidth);
    if (std::max(rowLength / 4, shape.imageRowCount) > limits.maxImageSize)
        return fmt::format("an image of {}×{} pixels is over the device's limit of {}", rowLength / 4,
                           shape.imageRowCount, limits.maxImageSize);
    return {};
}

} // namespace

double GemmShape::computeFlops() const
{
    return 2 * static_cast<double>(batchSize * m) * static_cast<double>(n * k);
}

std::string formatGemmShape(const GemmShape& shape)
{
    return fmt::format("{}{}×{}×{}{}{}{}", shape.batchSize > 1 ? fmt::format("{} of ", shape.batchSize) : "", shape.m,
                       shape.n, shape.k, shape.isHalf ? " f16" : "", shape.adjLhs ? " adj_lhs" : "",
                       shape.adjRhs ? " adj_rhs" : "");
}

std::string formatGemmTile(const GemmTile& tile)
{
    std::string text = fmt::format("{}x{} group={}x{} k={} vector={}", tile.itemRowCount, tile.itemColumnCount,
                                   tile.groupRowCount, tile.groupColumnCount, tile.depthStep, tile.vectorWidth);
    if (tile.clusterSize > 1)
        text += fmt::format(" cluster={}", tile.clusterSize);
    for (const auto& [name, flag] : kTileFlags) {
        if (tile.*flag)
            text += fmt::format(" {}", name);
    }
    return text;
}

GemmTile parseGemmTile(std::string_view text)
{
    GemmTile tile;
    for (const std::string_view token : splitAndTrim(text, ' ')) {
        const std::string_view valueText = token.substr(token.find('=') + 1);
        if (const auto* flag = std::ranges::find(kTileFlags, token, &TileFlag::first); flag != kTileFlags.end())
            tile.*flag->second = true;
        else if (token.starts_with("group="))
            std::tie(tile.groupRowCount, tile.groupColumnCount) = parseTileBlock(valueText);
        else if (token.starts_with("k="))
            tile.depthStep = parseTileSize(valueText);
        else if (token.starts_with("vector="))
            tile.vectorWidth = parseTileSize(valueText);
        else if (token.starts_with("cluster="))
            tile.clusterSize = parseTileSize(valueText);
        else
            std::tie(tile.itemRowCount, tile.itemColumnCount) = parseTileBlock(token);
    }
    if (16 % tile.vectorWidth != 0 || tile.itemColumnCount % tile.vectorWidth != 0)
        throw Error("the tile '{}' needs a vector width of 1, 2, 4, 8 or 16 that divides its column count {}; got {}.",
                    text, tile.itemColumnCount, tile.vectorWidth);
    if (tile.usesImage && (tile.usesLocalMemory || tile.usesSplitK))
        throw Error("the tile '{}' combines 'image' with 'local' or 'split', which is not supported.", text);
    return tile;
}

GemmTile shrinkTileToFit(GemmTile tile, const GemmShape& shape)
{
    if (tile.usesLocalMemory)
        return tile;
    const auto roundDownToVectorWidth = [](std::int64_t size) {
        return size == 3 ? 3 : static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(size)));
    };
    if (tile.itemColumnCount > shape.n)
        tile.itemColumnCount = roundDownToVectorWidth(shape.n);
    if (tile.itemRowCount > shape.m)
        tile.itemRowCount = shape.adjLhs ? roundDownToVectorWidth(shape.m) : static_cast<int>(shape.m);
    tile.vectorWidth = std::gcd(tile.vectorWidth, tile.itemColumnCount);
    return tile;
}

GemmTile shrinkWorkGroup(GemmTile tile, int maxGroupSize)
{
    while (tile.getGroupSize() > maxGroupSize)
        (tile.groupRowCount >= tile.groupColumnCount ? tile.groupRowCount : tile.groupColumnCount) /= 2;
    return tile;
}

std::string checkTileSupport(const GemmTile& tile, const GemmShape& shape, const GpuLimits& limits)
{
    if (tile.getGroupSize() > limits.maxGroupSize)
        return fmt::format("a group of {} work-items is over the device's limit of {}", tile.getGroupSize(),
                           limits.maxGroupSize);
    const std::int64_t stagedLineCount =
        tile.getBlockRowCount() + tile.getBlockColumnCount() + (tile.padsLhs ? 1 : 0) + (tile.padsRhs ? 1 : 0);
    const std::int64_t localBytes = stagedLineCount * tile.depthStep * (tile.usesDoubleBuffer ? 8 : 4);
    if (tile.usesLocalMemory && localBytes > limits.localMemoryBytes)
        return fmt::format("{} of local memory is over the device's limit of {}", formatBytes(localBytes),
                           formatBytes(limits.localMemoryBytes));
    return tile.usesImage ? checkImageSupport(tile, shape, limits) : "";
}

GemmGrid computeGemmGrid(const GemmTile& tile, const GemmShape& shape, const GpuLimits& limits)
{
    constexpr std::int64_t kGroupsPerComputeUnit = 4;
    const std::int64_t blockCount = shape.batchSize * ceilDivide(shape.m, tile.getBlockRowCount()) *
                                    ceilDivide(shape.n, tile.getBlockColumnCount());
    const std::int64_t requestedSliceCount =
        tile.usesSplitK ? ceilDivide(kGroupsPerComputeUnit * limits.computeUnitCount, blockCount) : 1;
    const std::int64_t sliceDepth =
        ceilDivide(ceilDivide(shape.k, requestedSliceCount), tile.depthStep) * tile.depthStep;
    const std::int64_t sliceCount = ceilDivide(shape.k, sliceDepth);
    const std::int64_t depth = tile.usesLocalMemory ? ceilDivide(shape.k, tile.depthStep) * tile.depthStep : shape.k;
    const double executedFlops =
        2.0 * tile.getBlockRowCount() * tile.getBlockColumnCount() * static_cast<double>(blockCount * depth);
    return {blockCount * sliceCount, sliceCount, sliceDepth, shape.computeFlops() / executedFlops};
}

} // namespace placelens::opencl
