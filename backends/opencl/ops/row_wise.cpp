#include "backends/opencl/ops/ops.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <ranges>

namespace placelens::opencl {
namespace {

/// The macro definitions for reduce.cl. For a sum, `combiner` and `identity` are empty.
struct ReductionSpec
{
    std::string_view identity;
    std::string_view combiner;
    std::string_view term = "ELEMENT";
    std::string_view result = "total";
};

const std::map<std::string_view, ReductionSpec> kReductions{
    {"GlobalAveragePool", {.result = "divide(total, length)"}},
    {"GlobalMaxPool", {"-INFINITY", "LARGER"}},
    {"ReduceL1", {.term = "fabs(ELEMENT)"}},
    {"ReduceL2", {.term = "computeSquare(ELEMENT)", .result = "computeSqrt(total)"}},
    {"ReduceMax", {"-INFINITY", "LARGER"}},
    {"ReduceMean", {.result = "divide(total, length)"}},
    {"ReduceMin", {"INFINITY", "SMALLER"}},
    {"ReduceProd", {"1.0f", "PRODUCT"}},
    {"ReduceSum", {}},
    {"ReduceSumSquare", {.term = "computeSquare(ELEMENT)"}}};

/// A subset of a tensor's axes, coalesced into the minimum number of loops.
struct AxisLoops
{
    Shape sizes;
    Shape strides;

    void append(std::int64_t size, std::int64_t stride)
    {
        if (size == 1)
            return;
        if (sizes.empty() || strides.back() != size * stride) {
            sizes.push_back(1);
            strides.push_back(0);
        }
        sizes.back() *= size;
        strides.back() = stride;
    }
};

/// A launch with one work-group for each row of x.
Launch makeRowLaunch(const OpContext& op, std::string sourceName, std::int64_t rowLength)
{
    Launch launch = op.makeLaunch(std::move(sourceName));
    launch.groupCount = getElementCount(op.getInputShape(0)) / rowLength;
    return launch.addTensor("x", op.getInputSlot(0)).addTensor("y", op.getOutputSlot()).addInteger("length", rowLength);
}

Launch makeNormalizationLaunch(const OpContext& op, std::int64_t rowLength)
{
    const bool hasBias = op.getNode().getInput(2) != kNoValue;
    Launch launch = makeRowLaunch(op, "normalize", rowLength);
    launch.arguments.emplace_back("epsilon", op.getNode().attributes.getFloat("epsilon", 1e-5F));
    launch.addTensor("scale", op.getInputSlot(1))
        .defineFlag("CENTRED", !op.getNode().isOp("RMSNormalization"))
        .defineMacro("AFFINE", std::string("n * LOAD(scale, PARAMETER)") + (hasBias ? " + LOAD(bias, PARAMETER)" : ""));
    return hasBias ? launch.addTensor("bias", op.getInputSlot(2)) : launch;
}

} // namespace

bool isReduction(std::string_view opType)
{
    return kReductions.contains(opType);
}

MaybeLowered lowerReduction(const OpContext& op)
{
    const Shape& shape = op.getInputShape(0);
    const bool isPool = op.getNode().opType.starts_with("Global");
    const auto axes = isPool ? std::vector<std::size_t>() : getReducedAxes(op.storageGraph, op.getNode());
    if (!op.hasFloatInput() || !axes)
        return std::nullopt;

    const Shape strides = computeRowMajorStrides(shape);
    AxisLoops keptLoops;
    AxisLoops reducedLoops;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const bool isReduced = isPool ? axis >= 2 : std::ranges::contains(*axes, axis);
        (isReduced ? reducedLoops : keptLoops).append(shape[axis], strides[axis]);
    }
    if (std::max(keptLoops.sizes.size(), reducedLoops.sizes.size()) > LoopNest().size())
        return std::nullopt;
    const ReductionSpec& reduction = kReductions.at(op.getNode().opType);
    Launch launch = makeRowLaunch(op, "reduce", getElementCount(reducedLoops.sizes));
    if (!reduction.combiner.empty())
        launch.defineMacro("IDENTITY", reduction.identity).defineMacro("COMBINE", reduction.combiner);
    return toLoweredOp(launch.addLoopNest("keptSizes", keptLoops.sizes)
                           .addLoopNest("keptStrides", keptLoops.strides)
                           .addLoopNest("reducedSizes", reducedLoops.sizes)
                           .addLoopNest("reducedStrides", reducedLoops.strides)
                           .defineFlag("ONE_LOOP", reducedLoops.sizes.size() <= 1)
                           .defineMacro("TERM", reduction.term)
                           .defineMacro("RESULT", reduction.result));
}

MaybeLowered lowerSoftmax(const OpContext& op)
{
    if (!op.hasFloatInput())
        return std::nullopt;
    const Shape rowShape = getSoftmaxShape(op.graph, op.getNode());
    return toLoweredOp(makeRowLaunch(op, "softmax", rowShape[1])
                           .addStride("stride", rowShape[2])
                           .defineFlag("LOGARITHM", op.getNode().isOp("LogSoftmax")));
}

MaybeLowered lowerLayerNorm(const OpContext& op)
{
    const Shape& shape = op.getInputShape(0);
    const std::size_t axis = normalizeAxis(op.getNode().attributes.getInt("axis", -1), shape.size());
    const auto dropLeadingOnes = std::views::drop_while([](std::int64_t dim) { return dim == 1; });
    const auto matchesRowShape = [&](ValueId parameter) {
        return parameter == kNoValue || std::ranges::equal(op.graph.getShape(parameter) | dropLeadingOnes,
                                                           std::span(shape).subspan(axis) | dropLeadingOnes);
    };
    if (!op.hasFloatInput() || !op.hasOneOutput() || axis >= shape.size() ||
        !matchesRowShape(op.getNode().getInput(1)) || !matchesRowShape(op.getNode().getInput(2)))
        return std::nullopt;
    return toLoweredOp(
        makeNormalizationLaunch(op, getElementCount(std::span(shape).subspan(axis))).defineMacro("PARAMETER", "i"));
}

MaybeLowered lowerGroupNorm(const OpContext& op)
{
    const Shape& shape = op.getInputShape(0);
    if (!op.hasFloatInput() || shape.size() < 2 || op.getInputShape(1) != Shape{shape[1]} ||
        op.getInputShape(2) != Shape{shape[1]})
        return std::nullopt;
    const std::int64_t groupCount = op.getNode().attributes.getInt("num_groups", shape[1]);
    if (groupCount < 1 || shape[1] % groupCount != 0)
        return std::nullopt;
    const std::int64_t planeSize = computeRowMajorStrides(shape)[1];
    return toLoweredOp(makeNormalizationLaunch(op, shape[1] / groupCount * planeSize)
                           .addInteger("plane", planeSize)
                           .addInteger("channels", shape[1])
                           .defineMacro("PARAMETER", "(rowOffset + i) / plane % channels"));
}

} // namespace placelens::opencl
