#include "backends/cpu/calibration/networks.h"

#include <algorithm>
#include <cmath>
#include <fmt/ranges.h>
#include <ranges>

namespace placelens::cpu {
namespace {

/// A square NCHW activation tensor.
struct FeatureMap
{
    std::string name;
    std::int64_t channelCount = 0;
    std::int64_t spatialSize = 0;
};

class ConvolutionLayers
{
public:
    ConvolutionLayers(NetworkBuilder& builder, std::int64_t batchSize, bool isQuantized)
        : m_builder(builder)
        , m_batchSize(batchSize)
        , m_isQuantized(isQuantized)
    {}

    /// An odd `kernelSize` gets SAME padding. An even `kernelSize` gets no padding, as in a patch embedding.
    FeatureMap addConv(const FeatureMap& x, std::int64_t channelCount, std::int64_t kernelSize, std::int64_t stride = 1,
                       std::int64_t groupCount = 1)
    {
        const std::int64_t padSize = kernelSize % 2 == 1 ? kernelSize / 2 : 0;
        const std::int64_t spatialSize = (x.spatialSize + 2 * padSize - kernelSize) / stride + 1;
        const std::int64_t depth = x.channelCount / groupCount * kernelSize * kernelSize;
        m_builder.recordLayerCost(depth * channelCount, m_batchSize * spatialSize * spatialSize);
        const Shape shape = {channelCount, x.channelCount / groupCount, kernelSize, kernelSize};
        const double weightValue = 1 / static_cast<double>(depth);
        const auto input =
            m_isQuantized
                ? m_builder.addNode("DequantizeLinear({0}, {1})",
                                    m_builder.addNode("QuantizeLinear({}, {})", x.name, m_builder.addScalar(0.02)),
                                    m_builder.addScalar(0.02))
                : x.name;
        const auto weights =
            m_isQuantized ? m_builder.addNode("DequantizeLinear({}, {})", m_builder.addFilledTensor(shape, 1, "int8"),
                                              m_builder.addScalar(weightValue))
                          : m_builder.addFilledTensor(shape, weightValue);
        return {m_builder.addNode(
                    "Conv <group = {0}, strides = [{1}, {1}], pads = [{2}, {2}, {2}, {2}]> ({3}, {4}, {5})", groupCount,
                    stride, padSize, input, weights, m_builder.addFilledTensor({channelCount}, 0.1)),
                channelCount, spatialSize};
    }

    FeatureMap addActivation(FeatureMap x)
    {
        const auto kind = m_builder.sampleChoice({0, 0, 0, 0, 1, 1, 2, 3});
        if (kind == 0)
            x.name = m_builder.addNode("Relu({})", x.name);
        else if (kind == 1)
            x.name = m_builder.addNode("Clip({}, {}, {})", x.name, m_builder.addScalar(0), m_builder.addScalar(6));
        else if (kind == 2)
            x.name = m_builder.addNode("HardSwish({})", x.name);
        else
            x.name = m_builder.addNode("Mul({}, {})", x.name, m_builder.addNode("Sigmoid({})", x.name));
        return x;
    }

    FeatureMap addPool(const FeatureMap& x)
    {
        const auto kernelSize = m_builder.sampleChoice({2, 3});
        return {m_builder.addNode(
                    "{0} <kernel_shape = [{1}, {1}], strides = [2, 2], pads = [{2}, {2}, {2}, {2}]> ({3})",
                    m_builder.sampleBernoulli(0.7) ? "MaxPool" : "AveragePool", kernelSize, kernelSize - 2, x.name),
                x.channelCount, (x.spatialSize + kernelSize - 4) / 2 + 1};
    }

    /// Adds a random block that preserves the shape of `x`.
    FeatureMap addBlock(const FeatureMap& x)
    {
        const auto kind = m_builder.sampleChoice({0, 1, 2, 3, 3, 3, 4, 5, 6, 7});
        if (kind == 6)
            return addShuffleBlock(x);
        FeatureMap y;
        if (kind == 0) {
            y = addConv(x, sampleChannelCount(x.channelCount / 4, std::min<std::int64_t>(x.channelCount, 512)), 3);
        } else if (kind == 1) {
            y = addActivation(addConv(x, sampleChannelCount(x.channelCount / 5, x.channelCount / 2), 1));
            y = addConv(y, y.channelCount, 3);
        } else if (kind == 2) {
            const auto groupWidth = m_builder.sampleChoice({4, 8, 8, 16, 16, 24, 32, 64});
            const auto groupCount = m_builder.sampleSize(2, std::max<std::int64_t>(2 * x.channelCount / groupWidth, 2));
            y = addConv(addActivation(addConv(x, groupCount * groupWidth, 1)), groupCount * groupWidth, 3,
                        m_builder.sampleChoice({1, 1, 1, 2}), groupCount);
        } else if (kind == 3) {
            y = addDepthwiseBlock(x, 1);
        } else if (kind == 4) {
            y = addDenseBlock(x);
        } else {
            y = kind == 5 ? addInceptionBlock(x) : addTokenMlp(x);
        }
        y = addConv(addActivation(m_builder.sampleBernoulli(0.2) ? addSqueezeExcitation(y) : y), x.channelCount, 1);
        if (y.spatialSize != x.spatialSize)
            return x;
        if (m_builder.sampleBernoulli(0.7))
            y.name = m_builder.addNode("Add({}, {})", y.name, x.name);
        return m_builder.sampleBernoulli(0.5) ? addActivation(y) : y;
    }

    /// Samples a channel count that is usually a multiple of the maximum SIMD width.
    std::int64_t sampleChannelCount(std::int64_t minCount, std::int64_t maxCount)
    {
        return std::max<std::int64_t>(
            8, m_builder.sampleSize(minCount, maxCount, m_builder.sampleChoice({2, 8, 8, 16, 16, 32, 32, 32})));
    }

    FeatureMap addDownsampling(const FeatureMap& x, std::int64_t channelCount)
    {
        const auto kind = m_builder.sampleChoice({0, 1, 2, 3});
        if (kind == 0)
            return addConv(addPool(x), channelCount, 1);
        if (kind == 1)
            return addConv(addActivation(addDepthwiseBlock(x, 2)), channelCount, 1);
        if (kind == 2)
            return addConv(x, channelCount, m_builder.sampleChoice({1, 1, 2}), 2);
        return addConv(addActivation(addConv(x, sampleChannelCount(channelCount / 4, channelCount), 3, 2)),
                       channelCount, 1);
    }

private:
    FeatureMap addDepthwiseBlock(const FeatureMap& x, std::int64_t stride)
    {
        const auto y = addActivation(
            addConv(x, sampleChannelCount(x.channelCount, std::min<std::int64_t>(6 * x.channelCount, 1400)), 1));
        return addConv(y, y.channelCount, m_builder.sampleChoice({3, 3, 3, 5, 5, 7}), stride, y.channelCount);
    }

    FeatureMap addSqueezeExcitation(FeatureMap x)
    {
        const FeatureMap mean = {m_builder.addNode("GlobalAveragePool({})", x.name), x.channelCount, 1};
        const auto gate =
            addConv(addActivation(addConv(mean, m_builder.sampleSize(4, x.channelCount / 4), 1)), x.channelCount, 1);
        x.name = m_builder.addNode("Mul({}, {})", x.name, m_builder.addNode("Sigmoid({})", gate.name));
        return x;
    }

    FeatureMap addConcat(const std::vector<FeatureMap>& featureMaps)
    {
        const auto names = featureMaps | std::views::transform(&FeatureMap::name);
        return {m_builder.addNode("Concat <axis = 1> ({})", fmt::join(names, ", ")),
                std::ranges::fold_left(featureMaps | std::views::transform(&FeatureMap::channelCount), 0, std::plus()),
                featureMaps.front().spatialSize};
    }

    FeatureMap addDenseBlock(const FeatureMap& x)
    {
        std::vector featureMaps{x};
        featureMaps.resize(m_builder.sampleSize(2, std::clamp<std::int64_t>(x.channelCount / 16, 2, 20)),
                           addConv(x, m_builder.sampleSize(16, 48, 16), 3));
        auto y = addConcat(featureMaps);
        y.name = m_builder.addNode("BatchNormalization({0}, {1}, {1}, {1}, {1})", y.name,
                                   m_builder.addFilledTensor({y.channelCount}, 0.5));
        return y;
    }

    FeatureMap addInceptionBlock(const FeatureMap& x)
    {
        const auto bottleneck =
            addActivation(addConv(x, sampleChannelCount(x.channelCount / 8, x.channelCount / 2), 1));
        const FeatureMap poolOutput = {
            m_builder.addNode("MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> ({})", x.name), x.channelCount,
            x.spatialSize};
        return addConcat({addActivation(addConv(m_builder.sampleBernoulli(0.5) ? poolOutput : bottleneck,
                                                sampleChannelCount(x.channelCount / 4, x.channelCount), 1)),
                          addActivation(addConv(bottleneck, sampleChannelCount(x.channelCount / 4, x.channelCount),
                                                m_builder.sampleChoice({3, 3, 3, 5})))});
    }

    /// Half of the channels pass through a convolution, and the halves are then interleaved.
    FeatureMap addShuffleBlock(FeatureMap x)
    {
        const auto splitOutputs =
            m_builder.addNodeWithOutputs(2, fmt::format("Split <axis = 1, num_outputs = 2> ({})", x.name));
        const std::int64_t halfChannelCount = x.channelCount / 2;
        const auto branchOutput = addConv(
            addConv({splitOutputs[1], halfChannelCount, x.spatialSize}, halfChannelCount, 3, 1, halfChannelCount),
            halfChannelCount, 1);
        auto y = addConcat({{splitOutputs[0], halfChannelCount, x.spatialSize}, addActivation(branchOutput)}).name;
        y = m_builder.addNode(
            "Reshape({}, {})", y,
            m_builder.addInt64Constant({m_batchSize, 2, halfChannelCount, x.spatialSize, x.spatialSize}));
        y = m_builder.addNode("Transpose <perm = [0, 2, 1, 3, 4]> ({})", y);
        x.name =
            m_builder.addNode("Reshape({}, {})", y,
                              m_builder.addInt64Constant({m_batchSize, x.channelCount, x.spatialSize, x.spatialSize}));
        return x;
    }

    /// A transformer MLP layer, with each pixel as a token.
    FeatureMap addTokenMlp(const FeatureMap& x)
    {
        const auto hiddenSize = sampleChannelCount(x.channelCount, 4 * x.channelCount);
        m_builder.recordLayerCost(x.channelCount * hiddenSize, m_batchSize * x.spatialSize * x.spatialSize);
        auto y = m_builder.addNode("Transpose <perm = [0, 2, 3, 1]> ({})", x.name);
        y = m_builder.addNode("LayerNormalization({0}, {1}, {1})", y, m_builder.addFilledTensor({x.channelCount}, 0.5));
        y = m_builder.addNode(
            "Gelu({})",
            m_builder.addNode("MatMul({}, {})", y, m_builder.addFilledTensor({x.channelCount, hiddenSize}, 0.01)));
        return {m_builder.addNode("Transpose <perm = [0, 3, 1, 2]> ({})", y), hiddenSize, x.spatialSize};
    }

    NetworkBuilder& m_builder;
    std::int64_t m_batchSize;
    bool m_isQuantized;
};

} // namespace

std::string addConvolutionalNetwork(NetworkBuilder& builder, const NetworkBudget& budget, bool isQuantized)
{
    const std::int64_t batchSize = budget.flops > 2e9 && builder.sampleBernoulli(0.5) ? builder.sampleSize(2, 8) : 1;
    ConvolutionLayers layers(builder, batchSize, isQuantized);
    const std::int64_t spatialSize = builder.sampleSize(150, 300, 4);
    const auto nchwInput = builder.addInput("float", {batchSize, 3, spatialSize, spatialSize});
    // The reorder is a separate step, so that it is timed separately from the first convolutions.
    const auto nhwcInput = builder.addNode("Transpose <perm = [0, 2, 3, 1]> ({})", nchwInput);
    const FeatureMap image = {builder.addNode("Transpose <perm = [0, 3, 1, 2]> ({})", nhwcInput), 3, spatialSize};
    if (const auto patchSize = builder.sampleChoice({4, 8, 11, 14, 16, 32}); builder.sampleBernoulli(0.4))
        layers.addConv(image, builder.sampleSize(8 * patchSize, std::min<std::int64_t>(64 * patchSize, 1024), 32),
                       patchSize, patchSize % 2 == 0 ? patchSize : 4);
    auto x = layers.addActivation(
        layers.addConv(image, builder.sampleSize(16, 72, 8), builder.sampleChoice({3, 3, 3, 5, 7, 7}), 2));

    if (!isQuantized && builder.sampleBernoulli(0.15))
        builder.addNode("LRN <size = 5> ({})", x.name);

    // Channels double as `spatialSize` halves, so that all stages have similar FLOPs, proportional to `budget`.
    const double stageFlops = budget.flops / 4;
    auto channelCount = std::clamp<std::int64_t>(
        std::llround(std::sqrt(stageFlops / 4 / static_cast<double>(batchSize))) * 2 / spatialSize, 16, 256);
    if (builder.sampleBernoulli(0.3))
        x = layers.addBlock(x);
    while (x.spatialSize > 10) {
        x = layers.addDownsampling(x, layers.sampleChannelCount(channelCount * 3 / 4, channelCount * 4 / 3));
        const double flopLimit = builder.getFlops() + stageFlops;
        for (int blockIndex = 0; blockIndex < 5 && builder.getFlops() < flopLimit; ++blockIndex)
            x = layers.addBlock(x);
        channelCount = std::min<std::int64_t>(2 * channelCount, 2000);
    }
    const auto classCount = builder.sampleSize(100, 2000);
    builder.recordLayerCost(classCount * x.channelCount, batchSize);
    return builder.addNode("Gemm <transB = 1> ({}, {}, {})",
                           builder.addNode("Flatten({})", builder.addNode("GlobalAveragePool({})", x.name)),
                           builder.addFilledTensor({classCount, x.channelCount}, 0.001),
                           builder.addFilledTensor({classCount}, 0.1));
}

} // namespace placelens::cpu
