#include "backends/cpu/calibration/networks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace placelens::cpu {
namespace {

/// Adds layers to a [batch, sequence, width] tensor, with the op patterns that exporters emit.
class TransformerLayers
{
public:
    TransformerLayers(NetworkBuilder& builder, std::int64_t batchSize, std::int64_t sequenceLength, bool isQuantized)
        : m_builder(builder)
        , m_batchSize(batchSize)
        , m_sequenceLength(sequenceLength)
        , m_isQuantized(isQuantized)
    {}

    std::string addLinear(const std::string& x, std::int64_t inputSize, std::int64_t outputSize)
    {
        m_builder.recordLayerCost(inputSize * outputSize, m_batchSize * m_sequenceLength);
        const auto y = m_isQuantized ? addQuantizedMatMul(x, inputSize, outputSize)
                                     : m_builder.addNode("MatMul({}, {})", x,
                                                         m_builder.addFilledTensor({inputSize, outputSize},
                                                                                   1 / static_cast<double>(inputSize)));
        return m_builder.sampleBernoulli(0.7)
                   ? m_builder.addNode("Add({}, {})", y, m_builder.addFilledTensor({outputSize}, 0.1))
                   : y;
    }

    std::string addNormalization(const std::string& x, std::int64_t width)
    {
        const auto scale = m_builder.addFilledTensor({width}, 0.9);
        if (m_builder.sampleBernoulli(0.5))
            return m_builder.addNode("LayerNormalization({}, {}, {})", x, scale,
                                     m_builder.addFilledTensor({width}, 0.1));
        const auto addMean = [&](const std::string& input) {
            return m_builder.addNode("ReduceMean({}, {})", input, m_builder.addInt64Constant({-1}));
        };
        const bool isCentered = m_builder.sampleBernoulli(0.5);
        const auto y = isCentered ? m_builder.addNode("Sub({}, {})", x, addMean(x)) : x;
        const auto variance = addMean(m_builder.addNode("Pow({}, {})", y, m_builder.addScalar(2)));
        const auto standardDeviation =
            m_builder.addNode("Sqrt({})", m_builder.addNode("Add({}, {})", variance, m_builder.addScalar(0.001)));
        const auto scaledOutput =
            m_builder.addNode("Mul({}, {})", m_builder.addNode("Div({}, {})", y, standardDeviation), scale);
        return isCentered ? m_builder.addNode("Add({}, {})", scaledOutput, m_builder.addFilledTensor({width}, 0.1))
                          : scaledOutput;
    }

    std::string addAttention(const std::string& x, std::int64_t width)
    {
        const std::int64_t headSize =
            width % 128 == 0 ? m_builder.sampleChoice({32, 64, 64, 128}) : m_builder.sampleChoice({16, 32, 32, 64, 64});
        auto qkv = addQkvProjections(x, width);
        for (auto& projection : qkv) {
            projection = m_builder.addNode("Reshape({}, {})", projection,
                                           m_builder.addInt64Constant({m_batchSize, m_sequenceLength, -1, headSize}));
            projection = m_builder.addNode("Transpose <perm = [0, 2, 1, 3]> ({})", projection);
        }
        if (m_builder.sampleBernoulli(0.35)) {
            qkv[0] = addRotaryEmbedding(qkv[0], headSize);
            qkv[1] = addRotaryEmbedding(qkv[1], headSize);
        }
        auto y = m_builder.addNode("MatMul({}, {})", qkv[0],
                                   m_builder.addNode("Transpose <perm = [0, 1, 3, 2]> ({})", qkv[1]));
        y = m_builder.addNode("Mul({}, {})", y, m_builder.addScalar(0.125));
        if (m_builder.sampleBernoulli(0.7))
            y = m_builder.addNode("Add({}, {})", y,
                                  m_builder.addInput("float", {m_batchSize, 1, m_sequenceLength, m_sequenceLength}));
        y = m_builder.addNode("MatMul({}, {})", m_builder.addNode("Softmax({})", y), qkv[2]);
        y = m_builder.addNode("Transpose <perm = [0, 2, 1, 3]> ({})", y);
        return addLinear(
            m_builder.addNode("Reshape({}, {})", y, m_builder.addInt64Constant({m_batchSize, m_sequenceLength, width})),
            width, width);
    }

    std::string addFeedForward(const std::string& x, std::int64_t width)
    {
        const auto hiddenSize = m_builder.sampleSize(2 * width, 5 * width, 64);
        auto y = addLinear(x, width, hiddenSize);
        const auto kind = m_builder.sampleChoice({0, 1, 2, 3, 4});
        if (kind == 0) {
            y = m_builder.addNode("Relu({})", y);
        } else if (kind == 1) {
            y = m_builder.addNode("Gelu <approximate = \"tanh\"> ({})", y);
        } else if (kind == 2) {
            y = m_builder.addNode("Mul({}, {})", y, m_builder.addNode("Sigmoid({})", y));
            y = m_builder.addNode("Mul({}, {})", y, addLinear(x, width, hiddenSize));
        } else {
            const auto erf = m_builder.addNode(
                "Erf({})", m_builder.addNode("Div({}, {})", y, m_builder.addScalar(std::numbers::sqrt2)));
            y = m_builder.addNode("Mul({}, {})", y, m_builder.addNode("Add({}, {})", erf, m_builder.addScalar(1)));
            y = m_builder.addNode("Mul({}, {})", y, m_builder.addScalar(0.5));
        }
        return addLinear(y, hiddenSize, width);
    }

private:
    std::string addQuantizedMatMul(const std::string& x, std::int64_t inputSize, std::int64_t outputSize)
    {
        const auto quantizeOutputs = m_builder.addNodeWithOutputs(3, fmt::format("DynamicQuantizeLinear({})", x));
        const auto scale = m_builder.addNode("Mul({}, {})", quantizeOutputs[1],
                                             m_builder.addScalar(1 / static_cast<double>(inputSize)));
        const auto accumulators =
            m_builder.addNode("MatMulInteger({}, {}, {})", quantizeOutputs[0],
                              m_builder.addFilledTensor({inputSize, outputSize}, 1, "int8"), quantizeOutputs[2]);
        return m_builder.addNode("Mul({}, {})", m_builder.addNode("Cast <to = 1> ({})", accumulators), scale);
    }

    std::vector<std::string> addQkvProjections(const std::string& x, std::int64_t width)
    {
        if (m_builder.sampleBernoulli(0.25))
            return m_builder.addNodeWithOutputs(
                3, fmt::format("Split <axis = 2, num_outputs = 3> ({})", addLinear(x, width, 3 * width)));
        return {addLinear(x, width, width), addLinear(x, width, width), addLinear(x, width, width)};
    }

    std::string addRotaryEmbedding(const std::string& x, std::int64_t headSize)
    {
        const auto addSlice = [&](std::int64_t begin, std::int64_t end) {
            return m_builder.addNode("Slice({}, {}, {}, {})", x, m_builder.addInt64Constant({begin}),
                                     m_builder.addInt64Constant({end}), m_builder.addInt64Constant({3}));
        };
        const auto rotatedHalves = m_builder.addNode("Concat <axis = -1> ({}, {})",
                                                     m_builder.addNode("Neg({})", addSlice(headSize / 2, headSize)),
                                                     addSlice(0, headSize / 2));
        const Shape rotaryShape = {1, 1, m_sequenceLength, headSize};
        return m_builder.addNode(
            "Add({}, {})", m_builder.addNode("Mul({}, {})", x, m_builder.addFilledTensor(rotaryShape, 0.8)),
            m_builder.addNode("Mul({}, {})", rotatedHalves, m_builder.addFilledTensor(rotaryShape, 0.6)));
    }

    NetworkBuilder& m_builder;
    std::int64_t m_batchSize;
    std::int64_t m_sequenceLength;
    bool m_isQuantized;
};

} // namespace

std::string addTransformer(NetworkBuilder& builder, const NetworkBudget& budget, std::int64_t tokenCount,
                           bool isQuantized)
{
    const std::int64_t batchSize =
        tokenCount >= 512 || (tokenCount >= 32 && builder.sampleBernoulli(0.25)) ? builder.sampleSize(2, 12) : 1;
    TransformerLayers layers(builder, batchSize, tokenCount / batchSize, isQuantized);

    // A block has about 12 × width² weights, and at least one block must fit `budget`.
    const double weightCount =
        std::min(budget.weightBytes / sizeof(float), budget.flops / 2 / static_cast<double>(tokenCount));
    const auto maxWidth = std::clamp<std::int64_t>(std::llround(std::sqrt(weightCount / 12)), 64, 1536);
    std::int64_t width = builder.sampleSize(maxWidth / 3, maxWidth, 64);
    auto x = builder.addNode("Gather({}, {})", builder.addFilledTensor({2000, width}, 0.5),
                             builder.addInput("int64", {batchSize, tokenCount / batchSize}));
    for (int blockIndex = 0; blockIndex < 6 && !budget.isExhaustedBy(builder); ++blockIndex) {
        x = builder.addNode("Add({}, {})", x, layers.addAttention(layers.addNormalization(x, width), width));
        x = builder.addNode("Add({}, {})", x, layers.addFeedForward(layers.addNormalization(x, width), width));
        const auto nextWidth = builder.sampleSize(maxWidth / 3, maxWidth, 64);
        x = layers.addLinear(x, std::exchange(width, nextWidth), nextWidth);
    }
    if (builder.sampleBernoulli(0.4)) // A vocabulary projection.
        x = layers.addLinear(
            x, width, std::min<std::int64_t>(builder.sampleSize(8000, 64000), std::llround(weightCount) / width));
    return x;
}

std::string addRecurrentNetwork(NetworkBuilder& builder, const NetworkBudget& budget)
{
    std::string y;
    for (int layerIndex = 0; layerIndex < 12 && !budget.isExhaustedBy(builder); ++layerIndex) {
        const bool isLstm = layerIndex % 2 == 0;
        const auto sequenceLength = builder.sampleSize(2, 100);
        const auto batchSize = builder.sampleSize(1, 32);
        const auto inputSize = builder.sampleSize(16, 512, 4);
        const auto hiddenSize = builder.sampleSize(32, 512, 8);
        const auto gateRowCount = (isLstm ? 4 : 3) * hiddenSize;
        builder.recordLayerCost(gateRowCount * (inputSize + hiddenSize), sequenceLength * batchSize);
        y = builder.addNode("{} <hidden_size = {}{}> ({}, {}, {}, {})", isLstm ? "LSTM" : "GRU", hiddenSize,
                            isLstm ? "" : ", linear_before_reset = 1",
                            builder.addInput("float", {sequenceLength, batchSize, inputSize}),
                            builder.addFilledTensor({1, gateRowCount, inputSize}, 0.002),
                            builder.addFilledTensor({1, gateRowCount, hiddenSize}, 0.002),
                            builder.addFilledTensor({1, 2 * gateRowCount}, 0.1));
    }
    return y;
}

} // namespace placelens::cpu
