#include "backends/cpu/formats.h"
#include "backends/cpu/quantized_layer.h"
#include "core/fusion/quantized.h"

// A Conv, MatMul or Gemm between DequantizeLinear nodes, computed in integer arithmetic. The quantized weights are read
// from the input of their folded DequantizeLinear. The activations are requantized from float32, which is exact because
// the values are on the quantization grid.

namespace placelens::cpu {
namespace {

std::size_t countQdqSteps(const Graph& graph, std::span<const Node> steps)
{
    return hasExactInt8() && findQdqOperands(graph, steps.front()) ? 1 : 0;
}

Kernel makeQdq(const KernelContext& context, std::span<const Node> steps)
{
    const Node& node = steps.front();
    const auto [activationDequantize, weightDequantize] = findQdqOperands(context.graph, node).value();
    const Quantization activationQuantization =
        getQuantization(context.graph, activationDequantize->getInput(0), activationDequantize->getInput(1),
                        activationDequantize->getInput(2));
    QuantizedLayer layer{node, activationQuantization, context.getConstant(weightDequantize->getInput(0)),
                         context.getConstant(weightDequantize->getInput(1))};
    if (node.getInput(2) != kNoValue)
        layer.bias = context.getConstant(node.getInput(2));
    const DnnlPrimitive primitive = makeQuantizedLayer(context.graph, layer);
    const HostFormat format{.channelsLast = node.isOp("Conv")};
    const auto elementCount = static_cast<std::size_t>(context.graph.getType(node.getInput(0)).getElementCount());
    const auto runKernel = [primitive, elementCount, activationQuantization](const Frame& frame) {
        const Buffer quantizedInput = frame.scratch.addOffset(primitive.getScratchBytes());
        quantizeValues({frame.inputs[0].as<float>(), elementCount}, activationQuantization,
                       quantizedInput.as<std::uint8_t>());
        primitive.run(std::array{quantizedInput, frame.outputs[0]}, frame.scratch);
    };
    return {.name = primitive.getName(),
            .inputs = {{.value = node.getInput(0), .format = format}},
            .outputs = {{.value = node.getOutput(0), .format = format}},
            .run = runKernel,
            .scratchBytes = primitive.getScratchBytes() + elementCount,
            .insertedOps = {"quantize to 8 bits"}};
}

} // namespace

extern const CpuFusedOp kQdq{countQdqSteps, makeQdq};

} // namespace placelens::cpu
