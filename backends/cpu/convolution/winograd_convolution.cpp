#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/simd/prefetch.h"
#include "backends/cpu/simd/winograd.h"
#include "backends/cpu/thread_scratch.h"

#include <algorithm>
#include <utility>

namespace placelens::cpu {
namespace {

/// Each thread transforms a block of tiles, then multiplies all 36 planes by one filter panel at a time. The weights
/// are therefore read sequentially, and all intermediate data stays in the thread's cache.
class WinogradKernel
{
public:
    WinogradKernel(const KernelContext& context, const Convolution& conv, Kernel& kernel)
        : m_window(conv.window)
        , m_tiles(findWinogradTiles(context.graph, conv.node).value())
        , m_channelCount(conv.channelCount)
        , m_filterCount(conv.filterCount)
        , m_blockCount(countBlocks())
        , m_weights(packWeights(conv.weights->filters))
        , m_bias(conv.weights->bias)
        , m_zeroPixel(static_cast<std::size_t>(m_channelCount))
        , m_epilogue(context, conv.epilogue.postOps, m_filterCount, {.channelsLast = true}, kernel)
    {}

    std::size_t getScratchBytes() const { return computeThreadScratchBytes(getFloatsPerThread()); }

    void operator()(const Frame& frame)
    {
        const auto postOps = m_epilogue.bind(frame);
        const std::int64_t panelWidth = getPanelWidth();
        const std::int64_t panelCount = ceilDivide(m_filterCount, panelWidth);
        parallelFor(m_blockCount * panelCount, kMinParallelElements, [&](std::int64_t begin, std::int64_t end) {
            while (begin < end) {
                const std::int64_t workItemCount = std::min(end - begin, panelCount - begin % panelCount);
                const std::int64_t firstTile = m_tiles.getTileCount() * (begin / panelCount) / m_blockCount;
                const std::int64_t endTile = m_tiles.getTileCount() * (begin / panelCount + 1) / m_blockCount;
                const std::int64_t firstFilter = begin % panelCount * panelWidth;
                convolveBlock(
                    frame, postOps,
                    {firstTile,
                     firstFilter,
                     {endTile - firstTile, std::min(workItemCount * panelWidth, m_filterCount - firstFilter)}});
                begin += workItemCount;
            }
        });
    }

private:
    static constexpr std::int64_t kPlaneCount = WinogradTiles::kPlaneCount;
    static constexpr std::int64_t kOutputTileSize = WinogradTiles::kOutputTileSize;
    static constexpr std::int64_t kMaxTilesPerBlock = 5 * kTileRowCount;

    /// Coordinates of a tile's first output pixel.
    struct TileOrigin
    {
        std::int64_t imageIndex = 0;
        std::int64_t row = 0;
        std::int64_t column = 0;
    };

    /// A work item is a (block, panel) pair, so a low panel count requires more blocks to occupy all threads.
    std::int64_t countBlocks() const
    {
        const std::int64_t threadCount = omp_get_max_threads();
        const std::int64_t blockCount = ceilDivide(m_tiles.getTileCount(), kMaxTilesPerBlock);
        if (blockCount >= threadCount)
            return ceilDivide(blockCount, threadCount) * threadCount;
        return std::clamp(ceilDivide(threadCount, ceilDivide(m_filterCount, getPanelWidth())), blockCount,
                          m_tiles.getTileCount());
    }

    /// Packs the transformed filters as one matrix, with one row per (plane, channel) pair.
    std::shared_ptr<const float> packWeights(const std::vector<float>& filters) const
    {
        const std::int64_t depth = kPlaneCount * m_channelCount;
        std::vector<float> transformedFilters(static_cast<std::size_t>(depth * m_filterCount));
        parallelFor(m_filterCount, depth, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t filter = begin * m_channelCount; filter < end * m_channelCount; ++filter) {
                float* destination =
                    transformedFilters.data() + filter / m_channelCount * depth + filter % m_channelCount;
                for (const float weight : transformFilter(filters.data() + 9 * filter))
                    *std::exchange(destination, destination + m_channelCount) = weight;
            }
        });
        return packConstant({transformedFilters.data(), 1, depth}, {depth, m_filterCount});
    }

    /// Rounds up to an odd number of cache lines, so that a tile's planes map to different cache sets.
    std::int64_t getFloatsPerPlane(std::int64_t columnCount) const
    {
        return (ceilDivide(ceilDivide(m_tiles.getTileCount(), m_blockCount) * columnCount, kCacheLineFloats) | 1) *
               kCacheLineFloats;
    }

    std::int64_t getFloatsPerThread() const
    {
        return kPlaneCount * (getFloatsPerPlane(m_channelCount) + getFloatsPerPlane(getPanelWidth())) + getPanelWidth();
    }

    TileOrigin getTileOrigin(std::int64_t tileIndex) const
    {
        const std::int64_t row = tileIndex / m_tiles.columnCount;
        return {row / m_tiles.rowCount, row % m_tiles.rowCount * kOutputTileSize,
                tileIndex % m_tiles.columnCount * kOutputTileSize};
    }

    /// Returns a pointer to each pixel of the Side × Side tile at `origin`. Out-of-bounds pixels map to `paddingPixel`.
    template <std::int64_t Side, typename T>
    static auto getTilePixels(const TileOrigin& origin, Matrix<T> pixels, const Shape& imageSize, T* paddingPixel)
    {
        std::array<T*, Side * Side> tilePixels{};
        auto nextPixel = tilePixels.begin();
        for (std::int64_t row = origin.row; row < origin.row + Side; ++row) {
            for (std::int64_t column = origin.column; column < origin.column + Side; ++column) {
                const bool isInBounds = row >= 0 && row < imageSize[0] && column >= 0 && column < imageSize[1];
                *nextPixel++ = isInBounds
                                   ? pixels.getRow((origin.imageIndex * imageSize[0] + row) * imageSize[1] + column)
                                   : paddingPixel;
            }
        }
        return tilePixels;
    }

    /// The rows of `block` index tiles, and the columns index filters.
    void convolveBlock(const Frame& frame, std::span<const BoundPostOp> postOps, const Strip& block) const
    {
        const std::int64_t panelWidth = getPanelWidth();
        const std::int64_t tileCount = block.extent.rowCount;
        const TargetMatrix inputs{getThreadScratch(frame.scratch, getFloatsPerThread()),
                                  getFloatsPerPlane(m_channelCount)};
        const TargetMatrix gemmResults{inputs.getRow(kPlaneCount), getFloatsPerPlane(panelWidth)};
        float* discardBuffer = gemmResults.getRow(kPlaneCount);
        const TargetMatrix result{frame.outputs[0].as<float>(), m_filterCount};

        std::array<TileOrigin, kMaxTilesPerBlock> origins;
        for (std::int64_t tileIndex = 0; tileIndex < tileCount; ++tileIndex) {
            const auto [imageIndex, row, column] = origins[tileIndex] = getTileOrigin(block.firstRow + tileIndex);
            transformInputs(getTilePixels<WinogradTiles::kInputTileSize>(
                                {imageIndex, row - m_window.padsBegin[0], column - m_window.padsBegin[1]},
                                SourceMatrix{frame.inputs[0].as<float>(), m_channelCount}, m_window.inputShape,
                                m_zeroPixel.data()),
                            inputs.getSubmatrix(0, tileIndex * m_channelCount), m_channelCount);
        }
        const std::int64_t endFilter = block.firstColumn + block.extent.columnCount;
        for (std::int64_t filter = block.firstColumn; filter < endFilter; filter += panelWidth) {
            const std::int64_t columnCount = std::min(panelWidth, endFilter - filter);
            const SourceMatrix panels{m_weights.get() + kPlaneCount * m_channelCount * filter,
                                      getPackedSize(m_channelCount, columnCount)};
            for (std::int64_t planeIndex = 0; planeIndex < kPlaneCount; ++planeIndex)
                multiplyStrip({{inputs.getRow(planeIndex), m_channelCount},
                               {gemmResults.getRow(planeIndex), panelWidth},
                               m_channelCount},
                              {.extent = {tileCount, columnCount}}, panels.getRow(planeIndex));
            for (std::int64_t tileIndex = 0; tileIndex < tileCount; ++tileIndex)
                transformResults({gemmResults.data + tileIndex * panelWidth, gemmResults.rowStride},
                                 m_bias.data() + filter,
                                 getTilePixels<kOutputTileSize>(origins[tileIndex], result.getSubmatrix(0, filter),
                                                                m_window.outputShape, discardBuffer),
                                 columnCount);
        }
        for (const auto [imageIndex, topRow, leftColumn] :
             std::span(origins).first(static_cast<std::size_t>(tileCount))) {
            const Extent extent{std::min(kOutputTileSize, m_window.outputShape[1] - leftColumn),
                                block.extent.columnCount};
            for (std::int64_t row = topRow; row < std::min(topRow + kOutputTileSize, m_window.outputShape[0]); ++row)
                applyPostOps(postOps, result,
                             {(imageIndex * m_window.outputShape[0] + row) * m_window.outputShape[1] + leftColumn,
                              block.firstColumn, extent});
        }
    }

    Window m_window;
    WinogradTiles m_tiles;
    std::int64_t m_channelCount;
    std::int64_t m_filterCount;
    std::int64_t m_blockCount;
    std::shared_ptr<const float> m_weights;
    std::vector<float> m_bias;
    std::vector<float> m_zeroPixel;
    GemmEpilogue m_epilogue;
};

} // namespace

Kernel makeWinogradConvolution(const KernelContext& context, const Convolution& conv)
{
    Kernel kernel = makeChannelsLastKernel("cpu:winograd", conv);
    WinogradKernel run(context, conv, kernel);
    kernel.scratchBytes = run.getScratchBytes();
    kernel.run = std::move(run);
    kernel.isApproximate = true;
    return kernel;
}

} // namespace placelens::cpu
