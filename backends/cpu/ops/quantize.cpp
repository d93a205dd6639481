#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/simd/quantization.h"
#include "core/fusion/quantized.h"
#include "core/model/op_geometry.h"

namespace placelens::cpu {
namespace {

/// Returns the output of a QuantizeLinear, or the input of a DequantizeLinear.
ValueId getQuantizedValue(const Node& node)
{
    return node.isOp("QuantizeLinear") ? node.getOutput(0) : node.getInput(0);
}

ValueId getFloatValue(const Node& node)
{
    return node.isOp("QuantizeLinear") ? node.getInput(0) : node.getOutput(0);
}

std::size_t getQuantizationAxis(const Graph& graph, const Node& node)
{
    return normalizeAxis(node.attributes.getInt("axis", 1), graph.getType(node.getInput(0)).getRank());
}

bool supportsLinearQuantization(const Graph& graph, const Node& node)
{
    const TensorType& scale = graph.getType(node.getInput(1));
    const Shape& shape = graph.getShape(node.getInput(0));
    const std::size_t axis = getQuantizationAxis(graph, node);
    return isByteInteger(graph.getType(getQuantizedValue(node)).dtype) && scale.dtype == DataType::Float32 &&
           graph.getType(getFloatValue(node)).dtype == DataType::Float32 &&
           node.attributes.getInt("block_size", 0) == 0 && node.attributes.getInt("precision", 0) == 0 &&
           (node.getInput(2) == kNoValue ||
            graph.getType(node.getInput(2)).getElementCount() == scale.getElementCount()) &&
           (scale.getElementCount() == 1 || (axis < shape.size() && scale.getElementCount() == shape[axis]));
}

Kernel makeLinearQuantization(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const std::span shape = graph.getShape(node.getInput(0));
    const std::int64_t elementCount = getElementCount(shape);
    const std::int64_t scaleCount = graph.getType(node.getInput(1)).getElementCount();
    const std::int64_t runLength =
        scaleCount == 1 ? elementCount : getElementCount(shape.subspan(getQuantizationAxis(graph, node) + 1));
    const bool isSigned = graph.getType(getQuantizedValue(node)).dtype == DataType::Int8;
    const bool isQuantize = node.isOp("QuantizeLinear");
    const HostFormat format{.channelsLast =
                                scaleCount == 1 && context.getCurrentOperand(node.getInput(0)).format.channelsLast};

    Kernel kernel{.name = isQuantize ? "cpu:quantize" : "cpu:dequantize",
                  .inputs = {{.value = node.getInput(0), .format = format}, {node.getInput(1)}},
                  .outputs = {{.value = node.getOutput(0), .format = format}}};
    if (node.getInput(2) != kNoValue)
        kernel.inputs.push_back({node.getInput(2)});
    kernel.run = [=](const Frame& frame) {
        for (std::int64_t begin = 0; begin < elementCount; begin += runLength) {
            const std::int64_t channel = begin / runLength % scaleCount;
            const std::uint8_t zeroPoint = frame.inputs.size() > 2 ? frame.inputs[2].as<std::uint8_t>()[channel] : 0;
            const Quantization quantization{frame.inputs[1].as<float>()[channel], decodeByte(zeroPoint, isSigned),
                                            isSigned};
            const Buffer& x = frame.inputs[0];
            const Buffer& y = frame.outputs[0];
            const auto runSize = static_cast<std::size_t>(runLength);
            if (isQuantize)
                quantizeValues({x.as<float>() + begin, runSize}, quantization, y.as<std::uint8_t>() + begin);
            else
                dequantizeValues(x.as<std::uint8_t>() + begin, quantization, {y.as<float>() + begin, runSize});
        }
    };
    return kernel;
}

bool supportsDynamicQuantization(const Graph& graph, const Node& node)
{
    return graph.getType(node.getInput(0)).dtype == DataType::Float32;
}

Kernel makeDynamicQuantization(const KernelContext& context, const Node& node)
{
    const auto elementCount = static_cast<std::size_t>(context.graph.getType(node.getInput(0)).getElementCount());
    const auto runKernel = [elementCount](const Frame& frame) {
        const std::span values(frame.inputs[0].as<const float>(), elementCount);
        const Quantization quantization = computeDynamicQuantization(values);
        quantizeValues(values, quantization, frame.outputs[0].as<std::uint8_t>());
        *frame.outputs[1].as<float>() = quantization.scale;
        *frame.outputs[2].as<std::uint8_t>() = static_cast<std::uint8_t>(quantization.zeroPoint);
    };
    return {"cpu:dynamic_quantize",
            {{node.getInput(0)}},
            {{node.getOutput(0)}, {node.getOutput(1)}, {node.getOutput(2)}},
            runKernel};
}

} // namespace

extern const CpuOp kLinearQuantization{supportsLinearQuantization, makeLinearQuantization};
extern const CpuOp kDynamicQuantization{supportsDynamicQuantization, makeDynamicQuantization};

} // namespace placelens::cpu
