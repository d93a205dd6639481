#include "backends/cpu/dnnl_window.h"
#include "backends/cpu/formats.h"
#include "backends/cpu/quantized_layer.h"
#include "backends/runtime/memory.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/matmul.h"
#include "core/fusion/quantized.h"

#include <algorithm>
#include <ranges>

// QLinearConv and QLinearMatMul with constant weights. Both use integer arithmetic if oneDNN's accumulation is exact,
// and dequantized values otherwise.

namespace placelens::cpu {
namespace {

// ONNX input indices. Each scale is followed by its zero point.
constexpr std::size_t kQLinearScale = 1;
constexpr std::size_t kQLinearWeights = 3;
constexpr std::size_t kQLinearWeightScales = 4;
constexpr std::size_t kQLinearResultScale = 6;
constexpr std::size_t kQLinearBias = 8;

bool supportsQLinear(const Graph& graph, const Node& node)
{
    const auto isByteTensor = [&](ValueId value) { return isByteInteger(graph.getType(value).dtype); };
    const auto getElementCount = [&](std::size_t inputIndex) {
        return graph.getType(node.getInput(inputIndex)).getElementCount();
    };
    const auto hasValidScales = [&](std::size_t inputIndex, std::int64_t channelCount) {
        return graph.getType(node.getInput(inputIndex)).dtype == DataType::Float32 &&
               (getElementCount(inputIndex) == 1 || getElementCount(inputIndex) == channelCount) &&
               (getElementCount(inputIndex + 1) == 1 || getElementCount(inputIndex + 1) == channelCount);
    };
    const Shape& weightShape = graph.getShape(node.getInput(kQLinearWeights));
    const bool isConvolution = node.isOp("QLinearConv");
    if (isConvolution ? !hasDnnlRank(graph, node) || !hasValidConvWeights(graph, node, kQLinearWeights, kQLinearBias)
                      : weightShape.size() != 2)
        return false;
    return hasConstantParameters(graph, node) &&
           std::ranges::all_of(std::array{node.getInput(0), node.getInput(kQLinearWeights), node.getOutput(0)},
                               isByteTensor) &&
           hasValidScales(kQLinearScale, 1) && hasValidScales(kQLinearResultScale, 1) &&
           hasValidScales(kQLinearWeightScales, weightShape[isConvolution ? 0 : 1]);
}

/// Without VNNI, pairs of 8-bit multiplications accumulate in 16 bits, and oneDNN halves the weights if the activations
/// are signed.
bool hasExactAccumulation(std::span<const float> weights, const Quantization& activationQuantization)
{
    const auto [minWeight, maxWeight] = std::ranges::minmax(weights);
    return hasExactInt8() ? minWeight >= -128 && maxWeight <= 127
                          : !activationQuantization.isSigned && minWeight >= -64 && maxWeight <= 64;
}

QuantizedLayer makeQLinearLayer(const KernelContext& context, const Node& node)
{
    const auto readInputValues = [&](std::size_t inputIndex) {
        return context.getConstant(node.getInput(inputIndex)).toDoubles();
    };
    const Shape& weightShape = context.graph.getShape(node.getInput(kQLinearWeights));
    const auto channelStride =
        static_cast<std::size_t>(node.isOp("QLinearConv") ? getElementCount(weightShape) / weightShape[0] : 1);
    const std::vector<double> scales = readInputValues(kQLinearWeightScales);
    const std::vector<double> zeroPoints = readInputValues(kQLinearWeightScales + 1);
    std::vector<float> weights(std::from_range, readInputValues(kQLinearWeights));
    for (std::size_t i = 0; i < weights.size(); ++i)
        weights[i] -= static_cast<float>(zeroPoints[i / channelStride % zeroPoints.size()]);

    QuantizedLayer layer{node, getQuantization(context.graph, node.getInput(0), node.getInput(kQLinearScale),
                                               node.getInput(kQLinearScale + 1))};
    if (hasExactAccumulation(weights, layer.activation)) {
        layer.weights =
            Tensor::fromVector(DataType::Int8, weightShape, std::vector<std::int8_t>(std::from_range, weights));
        layer.weightScales = context.getConstant(node.getInput(kQLinearWeightScales));
    } else {
        for (std::size_t i = 0; i < weights.size(); ++i)
            weights[i] *= static_cast<float>(scales[i / channelStride % scales.size()]);
        layer.weights = Tensor::fromVector(DataType::Float32, weightShape, std::move(weights));
    }
    if (node.getInput(kQLinearBias) != kNoValue) {
        std::vector<float> bias(std::from_range, readInputValues(kQLinearBias));
        for (std::size_t i = 0; i < bias.size(); ++i)
            bias[i] *= layer.activation.scale * static_cast<float>(scales[i % scales.size()]);
        layer.bias = Tensor::fromVector(DataType::Float32, {weightShape[0]}, std::move(bias));
    }
    return layer;
}

Kernel makeQLinear(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const QuantizedLayer layer = makeQLinearLayer(context, node);
    const DnnlPrimitive primitive = makeQuantizedLayer(graph, layer);
    const auto countElements = [&](ValueId value) {
        return static_cast<std::size_t>(graph.getType(value).getElementCount());
    };
    const std::size_t resultCount = countElements(node.getOutput(0));
    const std::size_t dequantizedCount =
        layer.weights.getDataType() == DataType::Float32 ? countElements(node.getInput(0)) : 0;
    const std::size_t resultOffset = alignSize(primitive.getScratchBytes());
    const std::size_t dequantizedOffset = resultOffset + alignSize(resultCount * sizeof(float));
    const Quantization resultQuantization = getQuantization(
        graph, node.getOutput(0), node.getInput(kQLinearResultScale), node.getInput(kQLinearResultScale + 1));

    const auto runKernel = [=, activationQuantization = layer.activation](const Frame& frame) {
        const Buffer source = dequantizedCount > 0 ? frame.scratch.addOffset(dequantizedOffset) : frame.inputs[0];
        const Buffer floatResult = frame.scratch.addOffset(resultOffset);
        if (dequantizedCount > 0)
            dequantizeValues(frame.inputs[0].as<std::uint8_t>(), activationQuantization,
                             {source.as<float>(), dequantizedCount});
        primitive.run(std::array{source, floatResult}, frame.scratch);
        quantizeValues({floatResult.as<float>(), resultCount}, resultQuantization, frame.outputs[0].as<std::uint8_t>());
    };
    const HostFormat format{.channelsLast = node.isOp("QLinearConv")};
    return {.name = primitive.getName(),
            .inputs = {{.value = node.getInput(0), .format = format}},
            .outputs = {{.value = node.getOutput(0), .format = format}},
            .run = runKernel,
            .scratchBytes = dequantizedOffset + dequantizedCount * sizeof(float)};
}

} // namespace

extern const CpuOp kQLinear{supportsQLinear, makeQLinear};

} // namespace placelens::cpu
