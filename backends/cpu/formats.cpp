#include "backends/cpu/formats.h"

#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/half.h"
#include "backends/cpu/strided_copy.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/strided_view.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace placelens::cpu {
namespace {

bool supportsIsa(dnnl::cpu_isa isa)
{
    const auto requiredIsa = static_cast<unsigned>(isa);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & requiredIsa) == requiredIsa;
}

/// Casts between a float16 tensor and its upcast form. Any layout reorder runs in float32, through the scratch buffer.
Kernel makeHalfCast(const Graph& graph, const Operand& source, const Operand& destination)
{
    const bool isUpcast = destination.format.isUpcast;
    const Operand intermediateOperand{
        .value = source.value,
        .format = {.channelsLast = (isUpcast ? source : destination).format.channelsLast, .isUpcast = true}};
    const Kernel reorder = isUpcast ? makeReorder(graph, intermediateOperand, destination.format)
                                    : makeReorder(graph, source, intermediateOperand.format);
    const auto runCast = [isUpcast, reorder,
                          elementCount = graph.getType(source.value).getElementCount()](const Frame& frame) {
        const Buffer float16Buffer = isUpcast ? frame.inputs[0] : frame.outputs[0];
        const Buffer float32Buffer = isUpcast ? frame.outputs[0] : frame.inputs[0];
        const Buffer castBuffer = reorder.isView() ? float32Buffer : frame.scratch;
        if (!isUpcast && !reorder.isView())
            reorder.run({frame.inputs, {&castBuffer, 1}});
        parallelFor(elementCount, 1, [&](std::int64_t begin, std::int64_t end) {
            const std::span values(castBuffer.as<float>() + begin, castBuffer.as<float>() + end);
            if (isUpcast)
                upcastFloat16(float16Buffer.as<std::uint16_t>() + begin, values);
            else
                downcastToFloat16(values, float16Buffer.as<std::uint16_t>() + begin);
        });
        if (isUpcast && !reorder.isView())
            reorder.run({{&castBuffer, 1}, frame.outputs});
    };
    return {.inputs = {source},
            .outputs = {destination},
            .run = runCast,
            .scratchBytes = reorder.isView() ? 0 : getHostByteSize(graph, intermediateOperand)};
}

} // namespace

bool hasNativeBf16()
{
    return supportsIsa(dnnl::cpu_isa::avx512_core_bf16);
}

bool hasExactInt8()
{
    return supportsIsa(dnnl::cpu_isa::avx512_core_vnni) || supportsIsa(dnnl::cpu_isa::avx2_vnni);
}

DataType getStorageType(DataType dtype, HostFormat format)
{
    if (format.bf16)
        return DataType::BFloat16;
    return format.isUpcast ? DataType::Float32 : dtype;
}

std::size_t getHostByteSize(const Graph& graph, const Operand& operand)
{
    const TensorType& type = graph.getType(operand.value);
    return static_cast<std::size_t>(TensorType{getStorageType(type.dtype, operand.format), type.shape}.getByteSize());
}

Operand asFloat32(const KernelContext& context, ValueId value)
{
    return {.value = value, .format = {.channelsLast = context.getCurrentOperand(value).format.channelsLast}};
}

bool prefersBf16(const KernelContext& context, ValueId value)
{
    const Graph& graph = context.graph;
    if (context.options.precision != Precision::Bf16 || graph.values[value].isGraphOutput)
        return false;
    return std::ranges::all_of(graph.values[value].consumers, [&](NodeId id) {
        const Node& consumer = graph.nodes[id];
        if (consumer.isOp("Conv") || consumer.isOp("MatMul") || consumer.isOp("Gemm"))
            return consumer.getInput(0) == value && graph.isConstant(consumer.getInput(1));
        if (consumer.isOp("Concat") || preservesElementOrder(graph, consumer))
            return prefersBf16(context, consumer.getOutput(0));
        // In a convolutional network, the residual Add runs in the epilogue of a Conv.
        return consumer.isOp("Add") && std::ranges::any_of(consumer.inputs, [&](ValueId addend) {
                   const Node* producer = findRuntimeProducer(graph, addend);
                   return producer && producer->isOp("Conv");
               });
    });
}

Kernel makeReorder(const Graph& graph, const Operand& operand, HostFormat targetFormat)
{
    const TensorType& type = graph.getType(operand.value);
    const Shape& shape = graph.getShape(operand.value);
    const Operand targetOperand{.value = operand.value, .format = targetFormat};
    std::vector<std::string> opDescriptions;
    if (operand.format.channelsLast != targetFormat.channelsLast && isLayoutSensitive(shape))
        opDescriptions.emplace_back(targetFormat.channelsLast ? "reorder to channels-last"
                                                              : "reorder to channels-first");
    if (getStorageType(type.dtype, operand.format) != getStorageType(type.dtype, targetFormat))
        opDescriptions.push_back(fmt::format("cast to {}", toString(getStorageType(type.dtype, targetFormat))));
    if (opDescriptions.empty())
        return {.inputs = {operand}, .outputs = {targetOperand}};

    const std::vector insertedOps{fmt::format("{}", fmt::join(opDescriptions, " and "))};
    if (getStorageType(type.dtype, operand.format) == DataType::Float32 &&
        getStorageType(type.dtype, targetFormat) == DataType::Float32) {
        const auto runCopy = [stridedCopy = StridedCopy(makeOperandView(graph, operand),
                                                        makeOperandView(graph, targetOperand), sizeof(float))](
                                 const Frame& frame) { stridedCopy(frame.inputs[0], frame.outputs[0]); };
        return {.inputs = {operand}, .outputs = {targetOperand}, .run = runCopy, .insertedOps = insertedOps};
    }
    if (type.dtype == DataType::Float16 && operand.format.isUpcast != targetFormat.isUpcast && !operand.format.bf16 &&
        !targetFormat.bf16) {
        Kernel cast = makeHalfCast(graph, operand, targetOperand);
        cast.insertedOps = insertedOps;
        return cast;
    }
    const dnnl::memory::desc sourceDesc = makeDnnlDesc(type, operand.format);
    const dnnl::memory::desc destinationDesc = makeDnnlDesc(type, targetFormat);
    DnnlPrimitive reorder(dnnl::reorder::primitive_desc(getDnnlEngine(), sourceDesc, getDnnlEngine(), destinationDesc,
                                                        makeDnnlAttributes()));
    reorder.declareArgument(DNNL_ARG_SRC, sourceDesc);
    reorder.declareArgument(DNNL_ARG_DST, destinationDesc);
    Kernel kernel = reorder.toKernel({operand}, {targetOperand});
    kernel.name.clear();
    kernel.insertedOps = insertedOps;
    return kernel;
}

} // namespace placelens::cpu
