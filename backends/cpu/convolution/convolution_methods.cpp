#include "backends/cpu/convolution/convolution_methods.h"

#include "core/base/arithmetic.h"
#include "core/fusion/fusion_set.h"
#include "core/model/op_geometry.h"

namespace placelens::cpu {

bool shouldLowerConvToMatMul(const Graph& graph, const Node& node)
{
    constexpr std::int64_t kMaxPixelCount = 64;
    const Shape& inputShape = graph.getShape(node.getInput(0));
    const Window window = getSlidingWindow(graph, node).value();
    return node.attributes.getInt("group", 1) == 1 && getElementCount(window.kernelShape) == 1 &&
           getElementCount(window.strides) == 1 && window.inputShape == window.outputShape &&
           getElementCount(inputShape) <= kMaxPixelCount * inputShape[1];
}

std::optional<WinogradTiles> findWinogradTiles(const Graph& graph, const Node& node)
{
    constexpr std::int64_t kMinChannelCount = 16;
    constexpr std::int64_t kMinFilterCount = 32; // With fewer, the input transform cancels the GEMM saving.
    constexpr std::int64_t kMinTileCount = 16;   // With fewer, loading the weights is the bottleneck.
    // Bounds the extra memory for one layer's transformed weights.
    constexpr std::int64_t kMaxChannelFilterPairs = 100'000;

    if (!node.isOp("Conv") || !graph.isStatic(node) || !hasConstantParameters(graph, node) ||
        node.attributes.getInt("group", 1) != 1)
        return std::nullopt;
    // A quantized model rounds each output, which would amplify Winograd's rounding error.
    if (const auto producer = graph.values[node.getInput(0)].producer;
        producer && graph.nodes[*producer].isOp("DequantizeLinear"))
        return std::nullopt;
    const Window window = getSlidingWindow(graph, node).value();
    if (window.kernelShape != Shape{3, 3} || window.strides != Shape{1, 1} || window.dilations != Shape{1, 1})
        return std::nullopt;

    constexpr std::int64_t kTileSize = WinogradTiles::kOutputTileSize;
    const Shape& outputShape = graph.getShape(node.getOutput(0));
    const std::int64_t channelCount = graph.getShape(node.getInput(0))[1];
    const WinogradTiles tiles{outputShape[0], ceilDivide(outputShape[2], kTileSize),
                              ceilDivide(outputShape[3], kTileSize)};
    const bool hasSufficientTileUtilization =
        2 * getElementCount(window.outputShape) > tiles.rowCount * tiles.columnCount * kTileSize * kTileSize;
    if (!hasSufficientTileUtilization || tiles.getTileCount() < kMinTileCount || channelCount < kMinChannelCount ||
        outputShape[1] < kMinFilterCount || channelCount * outputShape[1] > kMaxChannelFilterPairs)
        return std::nullopt;
    return tiles;
}

} // namespace placelens::cpu
