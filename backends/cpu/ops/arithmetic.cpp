#include "backends/cpu/formats.h"
#include "backends/cpu/loop_nest.h"
#include "backends/cpu/simd/pointwise.h"
#include "core/fusion/strided_view.h"

#include <cmath>
#include <map>

namespace placelens::cpu {
namespace {

/// Builds the loop nest over a result and its broadcast operands. The result is the last element of `tensors`.
template <std::size_t TensorCount>
LoopNest<TensorCount> makeBroadcastLoops(const Graph& graph, const std::array<Operand, TensorCount>& tensors)
{
    const Shape& shape = graph.getShape(tensors.back().value);
    std::vector<typename LoopNest<TensorCount>::Loop> loops(shape.size());
    const std::vector<std::int64_t> axisOrder = getAxisOrder(shape.size(), tensors.back().format.channelsLast);
    for (std::size_t tensorIndex = 0; tensorIndex < TensorCount; ++tensorIndex) {
        const Shape& operandShape = graph.getShape(tensors[tensorIndex].value);
        const StridedView view =
            makeDenseView(operandShape, tensors[tensorIndex].format.channelsLast).broadcastTo(shape).permute(axisOrder);
        for (std::size_t loopLevel = 0; loopLevel < shape.size(); ++loopLevel) {
            loops[loopLevel].size = shape[axisOrder[loopLevel]];
            loops[loopLevel].strides[tensorIndex] = view.getStride(loopLevel).value();
        }
    }
    return LoopNest<TensorCount>(loops);
}

/// Declares the kernel's operands: channels-last if any input is channels-last and all other inputs can broadcast in
/// that layout.
Kernel makeBroadcastKernel(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const std::size_t rank = graph.getType(node.getOutput(0)).getRank();
    const auto hasFullRank = [&](ValueId input) { return graph.getType(input).getRank() == rank; };
    const auto isChannelsLastInput = [&](ValueId input) {
        return hasFullRank(input) && context.getCurrentOperand(input).format.channelsLast;
    };
    const bool channelsLast =
        std::ranges::any_of(node.inputs, isChannelsLastInput) && canBroadcastChannelsLast(graph, node);
    Kernel kernel{.name = "cpu:arithmetic", .outputs = {{.value = node.getOutput(0), .format = {channelsLast}}}};
    for (const ValueId input : node.inputs)
        kernel.inputs.push_back({.value = input, .format = {channelsLast && hasFullRank(input)}});
    return kernel;
}

/// More than two inputs are combined as a left fold, one pass per extra input.
Kernel makeBinaryKernel(const KernelContext& context, const Node& node, Arithmetic operation)
{
    Kernel kernel = makeBroadcastKernel(context, node);
    const Operand result = kernel.outputs[0];
    std::vector<LoopNest<3>> passes;
    for (std::size_t rightIndex = 1; rightIndex < kernel.inputs.size(); ++rightIndex)
        passes.push_back(makeBroadcastLoops<3>(
            context.graph, {rightIndex == 1 ? kernel.inputs[0] : result, kernel.inputs[rightIndex], result}));
    if (passes.empty())
        return kernel;
    kernel.run = [operation, passes](const Frame& frame) {
        for (std::size_t pass = 0; pass < passes.size(); ++pass) {
            const LoopNest<3>& loops = passes[pass];
            const Buffer left = pass == 0 ? frame.inputs[0] : frame.outputs[0];
            loops.forEachBlock([&](const auto& offsets, Extent extent) {
                applyArithmetic(operation, loops.getBlock(0, left.as<const float>(), offsets),
                                loops.getBlock(1, frame.inputs[pass + 1].as<const float>(), offsets),
                                loops.getBlock(2, frame.outputs[0].as<float>(), offsets), extent);
            });
        }
    };
    return kernel;
}

/// Before opset 7, the `broadcast` attribute controls broadcasting.
bool hasNumpyBroadcasting(const Graph& graph, const Node& node)
{
    const auto isBroadcastable = [&](ValueId input) {
        return isBroadcastableTo(graph.getShape(input), graph.getShape(node.getOutput(0)));
    };
    return node.opset >= 7 && std::ranges::all_of(node.inputs, isBroadcastable);
}

bool supportsArithmetic(const Graph& graph, const Node& node)
{
    return hasNumpyBroadcasting(graph, node) && isAllFloat32(graph, node);
}

Kernel makeArithmetic(const KernelContext& context, const Node& node)
{
    static const std::map<std::string_view, Arithmetic> kOperations{
        {"Add", Arithmetic::Add}, {"Sum", Arithmetic::Add}, {"Sub", Arithmetic::Sub}, {"Mul", Arithmetic::Mul},
        {"Div", Arithmetic::Div}, {"Max", Arithmetic::Max}, {"Min", Arithmetic::Min}, {"PRelu", Arithmetic::PRelu},
    };
    return makeBinaryKernel(context, node, kOperations.at(node.opType));
}

template <typename Exponent>
Kernel makeTypedPower(const KernelContext& context, const Node& node)
{
    const std::array<Operand, 3> tensors{{{node.getInput(0)}, {node.getInput(1)}, {node.getOutput(0)}}};
    const auto runKernel = [loops = makeBroadcastLoops(context.graph, tensors)](const Frame& frame) {
        loops.forEachBlock([&](const auto& offsets, Extent extent) {
            const SourceMatrix base = loops.getBlock(0, frame.inputs[0].as<const float>(), offsets);
            const auto exponent = loops.getBlock(1, frame.inputs[1].as<const Exponent>(), offsets);
            const TargetMatrix result = loops.getBlock(2, frame.outputs[0].as<float>(), offsets);
            for (std::int64_t row = 0; row < extent.rowCount; ++row) {
                for (std::int64_t column = 0; column < extent.columnCount; ++column)
                    result.getRow(row)[column] = static_cast<float>(
                        std::pow(*base.getSubmatrix(row, column).data, *exponent.getSubmatrix(row, column).data));
            }
        });
    };
    return {"cpu:arithmetic", {tensors[0], tensors[1]}, {tensors[2]}, runKernel};
}

const std::map<DataType, decltype(CpuOp::make)> kPowerFactories{{DataType::Float32, makeTypedPower<float>},
                                                                {DataType::Int32, makeTypedPower<std::int32_t>},
                                                                {DataType::Int64, makeTypedPower<std::int64_t>},
                                                                {DataType::UInt32, makeTypedPower<std::uint32_t>},
                                                                {DataType::UInt64, makeTypedPower<std::uint64_t>}};

bool supportsPower(const Graph& graph, const Node& node)
{
    return hasNumpyBroadcasting(graph, node) && graph.getType(node.getInput(0)).dtype == DataType::Float32 &&
           kPowerFactories.contains(graph.getType(node.getInput(1)).dtype);
}

Kernel makePower(const KernelContext& context, const Node& node)
{
    return kPowerFactories.at(context.graph.getType(node.getInput(1)).dtype)(context, node);
}

bool supportsWhere(const Graph& graph, const Node& node)
{
    return graph.getType(node.getOutput(0)).dtype == DataType::Float32;
}

Kernel makeWhere(const KernelContext& context, const Node& node)
{
    const std::array<Operand, 4> tensors{
        {{node.getInput(0)}, {node.getInput(1)}, {node.getInput(2)}, {node.getOutput(0)}}};
    const auto runKernel = [loops = makeBroadcastLoops(context.graph, tensors)](const Frame& frame) {
        loops.forEachBlock([&](const auto& offsets, Extent extent) {
            const auto condition = loops.getBlock(0, frame.inputs[0].as<const std::uint8_t>(), offsets);
            const SourceMatrix trueValues = loops.getBlock(1, frame.inputs[1].as<const float>(), offsets);
            const SourceMatrix falseValues = loops.getBlock(2, frame.inputs[2].as<const float>(), offsets);
            const TargetMatrix result = loops.getBlock(3, frame.outputs[0].as<float>(), offsets);
            for (std::int64_t row = 0; row < extent.rowCount; ++row) {
                for (std::int64_t column = 0; column < extent.columnCount; ++column) {
                    result.getRow(row)[column] =
                        *(*condition.getSubmatrix(row, column).data != 0 ? trueValues.getSubmatrix(row, column).data
                                                                         : falseValues.getSubmatrix(row, column).data);
                }
            }
        });
    };
    return {"cpu:where", {tensors.begin(), tensors.end() - 1}, {tensors.back()}, runKernel};
}

} // namespace

extern const CpuOp kArithmetic{supportsArithmetic, makeArithmetic};
extern const CpuOp kPower{supportsPower, makePower};
extern const CpuOp kWhere{supportsWhere, makeWhere};

} // namespace placelens::cpu
