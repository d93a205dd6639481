#include "core/model/op_geometry.h"

#include "core/base/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace placelens {
namespace {

Shape getSpatialDims(const Shape& shape)
{
    return shape.size() < 2 ? Shape() : Shape(shape.begin() + 2, shape.end());
}

} // namespace

std::size_t getWeightInputIndex(std::string_view opType)
{
    return opType == "QLinearConv" || opType == "QLinearMatMul" || opType == "QGemm" ? 3 : 1;
}

ValueId getWeightInput(const Node& node)
{
    return node.getInput(getWeightInputIndex(node.opType));
}

double MatMulDims::countMacs() const
{
    return static_cast<double>(batchSize) * static_cast<double>(rowCount) * static_cast<double>(depth) *
           static_cast<double>(columnCount);
}

std::optional<MatMulDims> getMatMulDims(const Graph& graph, const Node& node)
{
    if (!node.isAnyOf({"MatMul", "Gemm", "MatMulInteger", "QLinearMatMul"}))
        return std::nullopt;
    const Shape& lhsShape = graph.getShape(node.getInput(0));
    const Shape& rhsShape = graph.getShape(getWeightInput(node));
    const Shape& outputShape = graph.getShape(node.getOutput(0));
    if (node.isOp("Gemm"))
        return MatMulDims{1, outputShape.at(0), lhsShape.at(node.attributes.getInt("transA", 0) != 0 ? 0 : 1),
                          outputShape.at(1)};

    // An operand of rank 1 is a single row or column, and the output omits that axis.
    const std::size_t matrixAxisCount = (lhsShape.size() > 1 ? 1U : 0U) + (rhsShape.size() > 1 ? 1U : 0U);
    return MatMulDims{getElementCount(std::span(outputShape).first(outputShape.size() - matrixAxisCount)),
                      lhsShape.size() > 1 ? lhsShape[lhsShape.size() - 2] : 1, lhsShape.back(),
                      rhsShape.size() > 1 ? rhsShape.back() : 1};
}

void applySamePadding(Window& window, bool isSameUpper)
{
    for (std::size_t axis = 0; axis < window.inputShape.size(); ++axis) {
        const std::int64_t effectiveKernelSize = (window.kernelShape[axis] - 1) * window.dilations[axis] + 1;
        const std::int64_t totalPadding = std::max<std::int64_t>(
            (window.outputShape[axis] - 1) * window.strides[axis] + effectiveKernelSize - window.inputShape[axis], 0);
        window.padsBegin[axis] = isSameUpper ? totalPadding / 2 : totalPadding - totalPadding / 2;
        window.padsEnd[axis] = totalPadding - window.padsBegin[axis];
    }
}

std::optional<Window> getSlidingWindow(const Graph& graph, const Node& node)
{
    const bool isConvolution = node.isAnyOf({"Conv", "ConvInteger", "QLinearConv"});
    const bool isGlobal = node.isAnyOf({"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"});
    if (!isConvolution && !isGlobal && !node.isAnyOf({"AveragePool", "MaxPool", "LpPool"}))
        return std::nullopt;

    Window window;
    window.inputShape = getSpatialDims(graph.getShape(node.getInput(0)));
    window.outputShape = getSpatialDims(graph.getShape(node.getOutput(0)));
    const std::size_t rank = window.inputShape.size();
    if (isConvolution)
        window.kernelShape = getSpatialDims(graph.getShape(getWeightInput(node)));
    else
        window.kernelShape = isGlobal ? window.inputShape : node.attributes.getInts("kernel_shape");
    window.strides = node.attributes.getInts("strides", Shape(rank, 1));
    window.dilations = node.attributes.getInts("dilations", Shape(rank, 1));
    const Shape pads = node.attributes.getInts("pads", Shape(2 * rank, 0));
    if (window.kernelShape.size() != rank || window.strides.size() != rank || window.dilations.size() != rank ||
        pads.size() != 2 * rank || std::ranges::any_of(window.strides, [](std::int64_t stride) { return stride < 1; }))
        throw Error("{} '{}': the kernel has rank {}, 'strides' is [{}], 'dilations' has {} values and 'pads' has {}; "
                    "expected {} values each ({} for 'pads') and positive strides. Export the model again.",
                    node.opType, node.name, window.kernelShape.size(), fmt::join(window.strides, ", "),
                    window.dilations.size(), pads.size(), rank, 2 * rank);

    window.padsBegin.assign(pads.begin(), pads.begin() + std::ssize(window.inputShape));
    window.padsEnd.assign(pads.begin() + std::ssize(window.inputShape), pads.end());
    if (const std::string autoPadMode = node.attributes.getString("auto_pad", "NOTSET");
        autoPadMode.starts_with("SAME"))
        applySamePadding(window, autoPadMode == "SAME_UPPER");
    return window;
}

bool usesCeilMode(const Node& node)
{
    return node.domain.empty() && node.attributes.getInt("ceil_mode", 0) != 0;
}

std::optional<RnnDims> getRnnDims(const Graph& graph, const Node& node)
{
    if (!node.isAnyOf({"LSTM", "GRU", "RNN"}))
        return std::nullopt;
    const Shape& inputShape = graph.getShape(node.getInput(0));
    const Shape& recurrentWeightShape = graph.getShape(node.getInput(2));
    if (inputShape.size() != 3 || recurrentWeightShape.size() != 3 || recurrentWeightShape[2] == 0)
        throw Error("{} '{}' is malformed: input X has shape [{}] and R has shape [{}]; expected rank 3 and a nonzero "
                    "hidden size. Export the model again.",
                    node.opType, node.name, formatShape(inputShape), formatShape(recurrentWeightShape));
    const std::size_t sequenceAxis = node.attributes.getInt("layout", 0) != 0 ? 1 : 0;
    return RnnDims{
        inputShape[sequenceAxis], inputShape[1 - sequenceAxis], inputShape[2],
        recurrentWeightShape[2],  recurrentWeightShape[0],      recurrentWeightShape[1] / recurrentWeightShape[2]};
}

std::size_t normalizeAxis(std::int64_t axis, std::size_t rank)
{
    return static_cast<std::size_t>(axis < 0 ? axis + static_cast<std::int64_t>(rank) : axis);
}

std::size_t getSoftmaxAxis(const Graph& graph, const Node& node)
{
    return normalizeAxis(node.attributes.getInt("axis", node.opset < 13 ? 1 : -1),
                         graph.getType(node.getInput(0)).getRank());
}

Shape getSoftmaxShape(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const std::size_t axis = getSoftmaxAxis(graph, node);
    const std::int64_t axisLength = shape.at(axis);
    const std::int64_t outerSize = getElementCount(std::span(shape).first(axis));
    const std::int64_t innerSize = getElementCount(std::span(shape).subspan(axis + 1));
    return node.opset < 13 ? Shape{outerSize, axisLength * innerSize, 1} : Shape{outerSize, axisLength, innerSize};
}

std::optional<std::vector<std::size_t>> getReducedAxes(const Graph& graph, const Node& node)
{
    const ValueId axesInput = node.getInput(1);
    const bool hasAxesInput = axesInput != kNoValue && graph.getType(axesInput).getElementCount() > 0;
    if (hasAxesInput && !graph.isConstant(axesInput))
        return std::nullopt;

    const std::size_t rank = graph.getType(node.getInput(0)).getRank();
    std::vector<std::size_t> axes;
    for (const std::int64_t axis :
         hasAxesInput ? graph.getConstant(axesInput).toIntegers() : node.attributes.getInts("axes"))
        axes.push_back(normalizeAxis(axis, rank));
    if (axes.empty() && node.attributes.getInt("noop_with_empty_axes", 0) == 0)
        return std::views::iota(std::size_t{0}, rank) | std::ranges::to<std::vector>();
    std::ranges::sort(axes);
    axes.erase(std::ranges::unique(axes).begin(), axes.end());
    return axes;
}

std::vector<std::int64_t> getPermutation(const Graph& graph, const Node& node)
{
    std::vector<std::int64_t> reversedAxes(graph.getType(node.getInput(0)).getRank());
    std::ranges::iota(reversedAxes | std::views::reverse, 0);
    return node.attributes.getInts("perm", reversedAxes);
}

bool isGatherOrSlice(const Node& node)
{
    return node.opType.starts_with("Gather") || node.isOp("Slice");
}

bool isView(const Graph& graph, const Node& node)
{
    if (node.getInput(0) == kNoValue || node.getOutput(0) == kNoValue || node.hasRuntimeShapes)
        return false;
    if (node.isAnyOf({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"}))
        return true;
    if (node.isOp("Dropout"))
        return node.getOutput(1) == kNoValue &&
               (node.getInput(2) == kNoValue || graph.getScalar(node.getInput(2)) == 0.0);
    return node.isAnyOf({"Cast", "CastLike", "Expand"}) &&
           graph.getType(node.getInput(0)) == graph.getType(node.getOutput(0));
}

} // namespace placelens
