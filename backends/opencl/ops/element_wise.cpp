#include "backends/opencl/ops/ops.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace placelens::opencl {
namespace {

struct ElementWiseOp
{
    std::string_view opType;
    std::string_view expression;
    std::optional<OpConstraints> constraints; // Empty for an op of core/fusion/native_ops.cpp.
};

constexpr auto kGenericExpressions = std::to_array<ElementWiseOp>({
    {"Abs", "{0} < 0 ? -{0} : {0}"},
    {"Add", "{0} + {1}"},
    {"And", "{0} && {1}", OpConstraints{7, 29}},
    {"Equal", "{0} == {1}", OpConstraints{7, 29}},
    {"Greater", "{0} > {1}", OpConstraints{7, 29}},
    {"GreaterOrEqual", "{0} >= {1}", OpConstraints{7, 29}},
    {"Less", "{0} < {1}", OpConstraints{7, 29}},
    {"LessOrEqual", "{0} <= {1}", OpConstraints{7, 29}},
    {"Mul", "{0} * {1}"},
    {"Neg", "-{0}"},
    {"Not", "!{0}", OpConstraints{1, 29}},
    {"Or", "{0} || {1}", OpConstraints{7, 29}},
    {"Sub", "{0} - {1}"},
    {"Where", "{0} ? {1} : {2}"},
    {"Xor", "!{0} != !{1}", OpConstraints{7, 29}},
});

constexpr auto kFloatExpressions = std::to_array<ElementWiseOp>({
    {"Abs", "fabs({0})"},
    {"Ceil", "ceil({0})", OpConstraints{1, 29}},
    {"Cos", "cos({0})", OpConstraints{1, 29}},
    {"Div", "divide({0}, {1})"},
    {"Erf", "erf({0})"},
    {"Exp", "exp({0})"},
    {"Floor", "floor({0})", OpConstraints{1, 29}},
    {"Log", "log({0})"},
    {"PRelu", "{0} < 0 ? {0} * {1} : {0}"},
    {"Pow", "computePow({0}, {1})"},
    {"Reciprocal", "divide(1.0f, {0})"},
    {"Sin", "sin({0})", OpConstraints{1, 29}},
    {"Softplus", "fmax({0}, 0.0f) + log1p(exp(-fabs({0})))"},
    {"Sqrt", "computeSqrt({0})"},
});

/// Variadic ops, each with the binary macro that combines its inputs.
constexpr auto kVariadicExpressions = std::to_array<ElementWiseOp>({
    {"Max", "LARGER"},
    {"Min", "SMALLER"},
    {"Sum", "SUM"},
});
constexpr std::size_t kMaxVariadicInputCount = 3;

constexpr auto kActivations = std::to_array<std::string_view>(
    {"Clip", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Swish", "Tanh"});

const ElementWiseOp* findElementWiseRow(std::span<const ElementWiseOp> table, const Node& node)
{
    const auto row = std::ranges::find_if(table, [&](const ElementWiseOp& op) { return node.isOp(op.opType); });
    return row == table.end() ? nullptr : &*row;
}

const ElementWiseOp* findElementWiseOp(const Node& node)
{
    using Table = std::span<const ElementWiseOp>;
    for (const Table table : {Table(kFloatExpressions), Table(kGenericExpressions), Table(kVariadicExpressions)}) {
        if (const ElementWiseOp* row = findElementWiseRow(table, node))
            return row;
    }
    return nullptr;
}

StridedTensor broadcastInput(const OpContext& op, std::size_t index, const Shape& inputShape)
{
    const StridedView view = StridedView(inputShape).broadcastTo(op.getOutputShape());
    StridedTensor tensor{op.getInputSlot(index)};
    for (std::size_t axis = 0; axis < view.getRank(); ++axis)
        tensor.strides.push_back(view.getStride(axis).value());
    return tensor;
}

MaybeLowered lowerMapToOutput(const OpContext& op, Launch launch, std::vector<StridedTensor> inputs,
                              std::string_view expression)
{
    const Shape& shape = op.getOutputShape();
    return toLoweredOp(makeMapLaunch(std::move(launch), shape, std::move(inputs),
                                     {op.getOutputSlot(), computeRowMajorStrides(shape)}, expression));
}

std::string getCastExpression(DataType outputType)
{
    if (outputType == DataType::Bool)
        return "{0} != 0";
    // The intermediate cast to int wraps a float outside the 8-bit range, as on the CPU. A direct cast saturates on a
    // GPU.
    return getBitWidth(outputType) == 8 ? "(int){0}" : "{0}";
}

/// Returns an empty string if the op is unsupported. Otherwise sets `inputCount` to the number of inputs that are read.
std::string buildExpression(const OpContext& op, Launch& launch, std::size_t& inputCount)
{
    const Node& node = op.getNode();
    // An integer exponent above 2^24 loses its parity as a float.
    if (node.isOp("Pow") && op.hasFloatInput() && !isFloatingPoint(op.getInputSlot(1).dtype))
        return "copysign(computePow({0}, {1}), {1} % 2 != 0 ? {0} : 1.0f)";
    if (const ElementWiseOp* row = findElementWiseRow(kFloatExpressions, node); row && op.hasFloatInput())
        return std::string(row->expression);
    if (const ElementWiseOp* row = findElementWiseRow(kGenericExpressions, node))
        return std::string(row->expression);
    if (const ElementWiseOp* row = findElementWiseRow(kVariadicExpressions, node)) {
        std::string expression = "{0}";
        for (std::size_t inputIndex = 1; inputIndex < std::min(inputCount, kMaxVariadicInputCount); ++inputIndex)
            expression = fmt::format("{}({}, {{{}}})", row->expression, expression, inputIndex);
        return inputCount <= kMaxVariadicInputCount ? expression : "";
    }
    inputCount = 1;
    if (node.isOp("Cast"))
        return getCastExpression(op.getOutputSlot().dtype);
    const auto activation = matchActivation(op.graph, node);
    return activation ? emitActivation(launch, *activation, "{0}") : "";
}

} // namespace

bool isElementWise(const Node& node)
{
    return findElementWiseOp(node) || node.isOp("Cast") || std::ranges::contains(kActivations, node.opType);
}

std::optional<OpConstraints> findElementWiseConstraints(const Node& node)
{
    const ElementWiseOp* op = findElementWiseOp(node);
    return op ? op->constraints : std::nullopt;
}

MaybeLowered toLoweredOp(std::optional<Launch> launch)
{
    return launch ? MaybeLowered({.launches = {*std::move(launch)}}) : std::nullopt;
}

std::optional<Launch> makeMapLaunch(Launch launch, const Shape& shape, std::vector<StridedTensor> inputs,
                                    StridedTensor output, std::string_view expression)
{
    std::vector<StridedTensor> tensors = std::move(inputs);
    tensors.push_back(std::move(output));

    // Axes that are contiguous in every tensor are coalesced into one loop.
    Shape sizes;
    std::vector<Shape> strides(tensors.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1)
            continue;
        const auto isContiguous = [&](const Shape& mergedStrides, const StridedTensor& tensor) {
            return mergedStrides.back() == tensor.strides[axis] * shape[axis];
        };
        if (sizes.empty() || !std::ranges::equal(strides, tensors, isContiguous))
            sizes.push_back(1);
        sizes.back() *= shape[axis];
        for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
            strides[tensor].resize(sizes.size());
            strides[tensor].back() = tensors[tensor].strides[axis];
        }
    }
    if (sizes.size() > LoopNest().size() + 1)
        return std::nullopt;
    sizes.resize(std::max<std::size_t>(sizes.size(), 1), 1);

    const std::size_t outerLoopCount = sizes.size() - 1;
    std::string rowOffsetCode;
    fmt::dynamic_format_arg_store<fmt::format_context> loadExpressions;
    for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
        const std::string name = tensor + 1 == tensors.size() ? "y" : fmt::format("x{}", tensor);
        strides[tensor].resize(sizes.size(), 1);
        launch.addTensor(name, tensors[tensor].slot)
            .addInteger(name + "Start", tensors[tensor].offset)
            .addLoopNest(name + "Strides", std::span(strides[tensor]).first(outerLoopCount))
            .addStride(name + "Step", strides[tensor].back());
        rowOffsetCode += fmt::format("ROW_OF({}) ", name);
        loadExpressions.push_back(fmt::format("AT({})", name));
    }
    launch.addLoopNest("sizes", std::span(sizes).first(outerLoopCount))
        .splitIntoChunks(getElementCount(sizes) / sizes.back(), sizes.back())
        .defineMacro("LOCATE", rowOffsetCode)
        .defineMacro("EXPRESSION", "(" + fmt::vformat(expression, loadExpressions) + ")");
    return launch;
}

MaybeLowered lowerElementWise(const OpContext& op)
{
    Launch launch = op.makeLaunch("map");
    std::size_t inputCount = op.getNode().inputs.size();
    const std::string expression = buildExpression(op, launch, inputCount);
    // Before opset 7, the attribute `axis` could change the broadcast alignment of the lower-rank operand.
    if (expression.empty() || op.getNode().attributes.contains("axis") ||
        (op.getNode().isOp("PRelu") && op.getNode().opset < 7))
        return std::nullopt;
    std::vector<StridedTensor> inputs;
    inputs.reserve(inputCount);
    for (std::size_t inputIndex = 0; inputIndex < inputCount; ++inputIndex) {
        if (!isBroadcastableTo(op.getInputShape(inputIndex), op.getOutputShape()))
            return std::nullopt;
        inputs.push_back(broadcastInput(op, inputIndex, op.getInputShape(inputIndex)));
    }
    return lowerMapToOutput(op, std::move(launch), std::move(inputs), expression);
}

MaybeLowered lowerBatchNorm(const OpContext& op)
{
    const Attributes& attributes = op.getNode().attributes;
    const Shape& shape = op.getInputShape(0);
    if (!op.hasFloatInput() || !op.hasOneOutput() || shape.size() < 2 || attributes.getInt("training_mode", 0) != 0 ||
        attributes.getInt("spatial", 1) != 1)
        return std::nullopt;
    Shape perChannelShape(shape.size() - 1, 1);
    perChannelShape.front() = shape[1];
    std::vector inputs{broadcastInput(op, 0, shape)};
    for (std::size_t inputIndex = 1; inputIndex <= 4; ++inputIndex) {
        if (op.getInputShape(inputIndex) != Shape{shape[1]})
            return std::nullopt;
        inputs.push_back(broadcastInput(op, inputIndex, perChannelShape));
    }
    Launch launch = op.makeLaunch("map");
    const std::string epsilon = launch.addFloat(attributes.getFloat("epsilon", 1e-5F));
    return lowerMapToOutput(op, std::move(launch), std::move(inputs),
                            "divide({0} - {3}, computeSqrt({4} + " + epsilon + ")) * {1} + {2}");
}

} // namespace placelens::opencl
