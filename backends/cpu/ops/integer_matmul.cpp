#include "backends/cpu/formats.h"
#include "backends/cpu/int8.h"
#include "backends/cpu/registry.h"
#include "backends/cpu/simd/quantization.h"
#include "core/fusion/operand_groups.h"
#include "core/fusion/quantized.h"

#include <algorithm>
#include <array>

// MatMulInteger with constant weights, fused with the following Cast, scale and bias of a dynamically quantized model.

namespace placelens::cpu {
namespace {

/// oneDNN requires signed weights, so 128 is subtracted from uint8 weights and from their zero point.
struct SignedWeights
{
    std::vector<std::byte> bytes;
    std::int32_t zeroPoint = 0;

    SignedWeights(const KernelContext& context, const Node& matMul)
    {
        const Tensor weights = context.getConstant(matMul.getInput(1));
        bytes.assign_range(weights.getBytes());
        if (matMul.getInput(3) != kNoValue)
            zeroPoint = static_cast<std::int32_t>(context.getConstant(matMul.getInput(3)).toIntegers().front());
        if (weights.getDataType() == DataType::UInt8) {
            std::ranges::for_each(bytes, [](std::byte& byte) { byte ^= std::byte{0x80}; });
            zeroPoint -= 128;
        }
    }
};

std::size_t countSupportedIntegerSteps(const Graph& graph, std::span<const Node> steps)
{
    return hasExactInt8() ? countIntegerMatMulSteps(graph, steps) : 0;
}

Kernel makeIntegerMatMul(const KernelContext& context, std::span<const Node> steps)
{
    const Graph& graph = context.graph;
    const Node& matMul = steps.front();
    const auto getStepOperand = [&](std::size_t stepIndex) {
        return stepIndex < steps.size() ? findSecondOperand(steps[stepIndex], steps[stepIndex - 1].getOutput(0)).value()
                                        : kNoValue;
    };
    const ValueId scale = getStepOperand(2);
    const ValueId bias = getStepOperand(3);
    const ValueId zeroPoint = matMul.getInput(2);
    const ValueId result = steps.back().getOutput(0);
    const TensorType& inputType = graph.getType(matMul.getInput(0));
    const Shape& weightShape = graph.getShape(matMul.getInput(1));
    const std::int64_t rowCount = inputType.getElementCount() / weightShape[0];
    const SignedWeights weights(context, matMul);

    dnnl::primitive_attr attributes = makeDnnlAttributes();
    if (scale != kNoValue)
        attributes.set_scales_mask(DNNL_ARG_WEIGHTS, graph.getType(scale).getElementCount() == 1 ? 0 : 1 << 1);
    if (zeroPoint != kNoValue)
        attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
    if (weights.zeroPoint != 0)
        attributes.set_zero_points_mask(DNNL_ARG_WEIGHTS, 0);
    const dnnl::matmul::primitive_desc descriptor(
        getDnnlEngine(), makeDnnlDesc({inputType.dtype, Shape{rowCount, weightShape[0]}}),
        {weightShape, dnnl::memory::data_type::s8, dnnl::memory::format_tag::any},
        bias == kNoValue ? dnnl::memory::desc() : makeDnnlFloatDesc({1, weightShape[1]}),
        makeDnnlDesc({graph.getType(result).dtype, Shape{rowCount, weightShape[1]}}), attributes);

    DnnlPrimitive primitive(descriptor);
    primitive.bindPackedWeights(DNNL_ARG_WEIGHTS, makeDnnlDesc({DataType::Int8, weightShape}), weights.bytes.data(),
                                descriptor.weights_desc());
    if (bias != kNoValue)
        bindConstantCopy(primitive, DNNL_ARG_BIAS, context.getConstant(bias), {1, weightShape[1]});
    if (weights.zeroPoint != 0)
        bindZeroPoint(primitive, DNNL_ARG_WEIGHTS, weights.zeroPoint);

    Kernel kernel{.name = primitive.getName(), .outputs = {{result}}, .scratchBytes = primitive.getScratchBytes()};
    const auto declareInput = [&](ValueId value, int argument, const dnnl::memory::desc& desc) {
        kernel.inputs.push_back({value});
        primitive.declareArgument(argument, desc);
    };
    primitive.declareArgument(DNNL_ARG_DST, descriptor.dst_desc());
    declareInput(matMul.getInput(0), DNNL_ARG_SRC, descriptor.src_desc());
    if (scale != kNoValue)
        declareInput(scale, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                     makeDnnlFloatDesc({graph.getType(scale).getElementCount()}));
    if (zeroPoint != kNoValue)
        declareInput(zeroPoint, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, makeDnnlDesc({DataType::Int32, Shape{1}}));

    kernel.run = [primitive, zeroPoint, isSigned = inputType.dtype == DataType::Int8](const Frame& frame) {
        std::array<Buffer, 4> buffers = {frame.outputs[0]};
        std::ranges::copy(frame.inputs, buffers.begin() + 1);
        std::int32_t int32ZeroPoint = 0;
        if (zeroPoint != kNoValue) {
            int32ZeroPoint = decodeByte(*frame.inputs.back().as<std::uint8_t>(), isSigned);
            buffers.at(frame.inputs.size()) = {&int32ZeroPoint};
        }
        primitive.run(std::span(buffers).first(frame.inputs.size() + 1), frame.scratch);
    };
    return kernel;
}

} // namespace

extern const CpuFusedOp kIntegerMatMul{countSupportedIntegerSteps, makeIntegerMatMul};

} // namespace placelens::cpu
