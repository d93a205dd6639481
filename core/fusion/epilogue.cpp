#include "core/fusion/epilogue.h"

#include "core/fusion/operand_groups.h"
#include "core/fusion/traced_operand.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

namespace placelens {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

std::optional<PostOp> matchClip(const Graph& graph, const Node& node)
{
    const auto getBound = [&](std::size_t inputIndex, std::string_view attribute,
                              float defaultValue) -> std::optional<double> {
        return node.getInput(inputIndex) == kNoValue ? node.attributes.getFloat(attribute, defaultValue)
                                                     : graph.getScalar(node.getInput(inputIndex));
    };
    const auto lowerBound = getBound(1, "min", -kUnbounded);
    const auto upperBound = getBound(2, "max", kUnbounded);
    if (!lowerBound || !upperBound)
        return std::nullopt;
    return makeClipPostOp(static_cast<float>(*lowerBound), static_cast<float>(*upperBound));
}

bool foldsIntoConvolution(const Graph& graph, const Node& conv, const Node& step)
{
    const auto isConstantOrAbsent = [&](ValueId value) {
        return value == kNoValue || (graph.isConstant(value) && graph.getType(value).dtype == DataType::Float32);
    };
    const auto isPerChannel = [&](ValueId value) {
        return value != kNoValue && isConstantOrAbsent(value) &&
               graph.getShape(value) == Shape{graph.getShape(conv.getOutput(0))[1]};
    };
    // With an epsilon of 0, a variance of 0 would make the weights infinite, and their sum NaN.
    return conv.isOp("Conv") && step.isOp("BatchNormalization") && step.getInput(0) == conv.getOutput(0) &&
           step.attributes.getInt("training_mode", 0) == 0 && step.attributes.getInt("spatial", 1) == 1 &&
           std::ranges::all_of(conv.inputs | std::views::drop(1), isConstantOrAbsent) &&
           std::ranges::all_of(step.inputs | std::views::drop(1), isPerChannel) &&
           step.attributes.getFloat("epsilon", 1e-5F) > 0;
}

/// Matches `step` as a post-op on `currentValue`. `channelAxis` is empty if a Reshape has merged or split that axis.
std::optional<PostOp> matchPostOp(const Graph& graph, const Node& step, ValueId currentValue,
                                  std::optional<std::size_t> channelAxis)
{
    // Before opset 7, the attribute `axis` aligns the operands of a broadcast.
    if (graph.getType(step.getOutput(0)) != graph.getType(currentValue) || step.attributes.contains("axis"))
        return std::nullopt;
    if (const auto activation = matchActivation(graph, step))
        return step.getInput(0) == currentValue ? activation : std::nullopt;
    if (const auto scaling = matchScaling(graph, step); scaling && scaling->operand == currentValue)
        return scaling->op;

    const bool isAddition = step.isOp("Add") || (step.isOp("Sum") && step.inputs.size() == 2);
    const auto operand = isAddition || step.isOp("Mul") ? findSecondOperand(step, currentValue) : std::nullopt;
    if (!operand)
        return std::nullopt;
    if (const auto scalar = isAddition ? graph.getScalar(*operand) : std::nullopt)
        return PostOp{Pointwise::Linear, 1, static_cast<float>(*scalar)};
    const Pointwise kind = isAddition ? Pointwise::Add : Pointwise::Mul;
    if (graph.getShape(*operand) == graph.getShape(currentValue))
        return PostOp{.kind = kind, .operand = *operand, .variesByRow = true, .variesByChannel = true};
    // A lower-rank operand with the full element count could not be passed in the result's layout.
    const auto broadcastPostOp =
        channelAxis ? makeBinaryPostOp(graph, kind, *operand, graph.getShape(currentValue), *channelAxis)
                    : std::nullopt;
    return broadcastPostOp && !broadcastPostOp->variesByRow ? broadcastPostOp : std::nullopt;
}

} // namespace

PostOp makeClipPostOp(float lowerBound, float upperBound)
{
    if (std::isunordered(lowerBound, upperBound))
        return makeMulPostOp(std::numeric_limits<float>::quiet_NaN());
    return {Pointwise::Clip, std::min(lowerBound, upperBound), upperBound};
}

std::optional<PostOp> matchActivation(const Graph& graph, const Node& node)
{
    if (!node.domain.empty() || node.getInput(0) == kNoValue ||
        graph.getType(node.getInput(0)).dtype != DataType::Float32)
        return std::nullopt;
    const Attributes& attributes = node.attributes;
    if (node.isOp("Relu"))
        return PostOp{Pointwise::Clip, 0, kUnbounded};
    if (node.isOp("Clip"))
        return matchClip(graph, node);
    if (node.isOp("Neg"))
        return makeMulPostOp(-1);
    if (node.isOp("LeakyRelu"))
        return PostOp{Pointwise::LeakyRelu, attributes.getFloat("alpha", 0.01F)};
    if (node.isOp("HardSigmoid"))
        return PostOp{Pointwise::HardSigmoid, attributes.getFloat("alpha", 0.2F), attributes.getFloat("beta", 0.5F)};
    if (node.isOp("HardSwish"))
        return PostOp{Pointwise::HardSwish, 1.0F / 6, 0.5F};
    if (node.isOp("Sigmoid"))
        return PostOp{Pointwise::Sigmoid};
    if (node.isOp("Swish"))
        return PostOp{Pointwise::Swish, attributes.getFloat("alpha", 1)};
    if (node.isOp("Tanh"))
        return PostOp{Pointwise::Tanh};
    if (node.isOp("Gelu"))
        return PostOp{attributes.getString("approximate", "none") == "tanh" ? Pointwise::GeluTanh : Pointwise::GeluErf};
    return std::nullopt;
}

std::optional<PostOp> makeBinaryPostOp(const Graph& graph, Pointwise kind, ValueId operand, const Shape& shape,
                                       std::size_t channelAxis)
{
    Shape dims = graph.getShape(operand);
    if (!isBroadcastableTo(dims, shape))
        return std::nullopt;
    dims.insert(dims.begin(), shape.size() - dims.size(), 1);
    const std::int64_t channelCount = dims[channelAxis];
    const std::int64_t rowCount = getElementCount(dims) / channelCount;
    if (rowCount != 1 && rowCount != getElementCount(shape) / shape[channelAxis])
        return std::nullopt;
    return PostOp{.kind = kind,
                  .operand = operand,
                  .variesByRow = rowCount > 1,
                  .variesByChannel = channelCount == shape[channelAxis]};
}

Epilogue matchEpilogue(const Graph& graph, const Node& anchor, std::span<const Node> followingSteps)
{
    const bool isConvolution = anchor.isOp("Conv");
    Epilogue epilogue{.result = anchor.getOutput(0)};
    const auto findChannelAxis = [&]() -> std::optional<std::size_t> {
        const Shape& shape = graph.getShape(epilogue.result);
        if (isConvolution)
            return 1;
        const Shape& rhsShape = graph.getShape(anchor.getInput(1));
        if (rhsShape.size() < 2 || shape.empty() || shape.back() != graph.getShape(anchor.getOutput(0)).back())
            return std::nullopt;
        return shape.size() - 1;
    };

    for (const Node& step : followingSteps) {
        if (step.outputs.size() != 1 || !graph.isStatic(step))
            break;
        const auto postOp = matchPostOp(graph, step, epilogue.result, findChannelAxis());
        if (postOp && postOp->operand != anchor.getOutput(0) && !findProducerStep(followingSteps, postOp->operand))
            epilogue.postOps.push_back(*postOp);
        else if (epilogue.stepCount == 0 && foldsIntoConvolution(graph, anchor, step))
            epilogue.batchNorm = &step;
        else if (isConvolution || step.getInput(0) != epilogue.result || !preservesElementOrder(graph, step))
            break;
        epilogue.result = step.getOutput(0);
        ++epilogue.stepCount;
    }
    return epilogue;
}

} // namespace placelens
