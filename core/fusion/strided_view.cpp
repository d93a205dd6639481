#include "core/fusion/strided_view.h"

#include "core/base/error.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <ranges>

namespace placelens {
namespace {

void appendRun(StridedView::Runs& runs, StridedView::Run run)
{
    if (run.size == 1)
        return;
    if (!runs.empty() && runs.back().stride == run.size * run.stride)
        runs.back() = {runs.back().size * run.size, run.stride};
    else
        runs.push_back(run);
}

/// Reads a list that is `attribute` in older opsets, and the input at `inputIndex` in newer ones. Empty if the list is
/// known only at run time.
std::optional<Shape> findIntegerList(const Graph& graph, const Node& node, std::string_view attribute,
                                     std::size_t inputIndex)
{
    if (node.getInput(inputIndex) == kNoValue)
        return node.attributes.getInts(attribute);
    if (!graph.isConstant(node.getInput(inputIndex)))
        return std::nullopt;
    try {
        return graph.getConstant(node.getInput(inputIndex)).toIntegers();
    } catch (const Error&) {
        return std::nullopt; // Placement must also work if the external data file is missing.
    }
}

/// The offset along `axis` of the output `result` of the Split `node`.
std::int64_t computeSplitOffset(const Graph& graph, const Node& node, ValueId result, std::size_t axis)
{
    std::int64_t offset = 0;
    for (const ValueId output : node.outputs | std::views::take_while([&](ValueId value) { return value != result; }))
        offset += graph.getShape(output)[axis];
    return offset;
}

} // namespace

Shape computeRowMajorStrides(const Shape& shape)
{
    Shape strides(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis-- > 1;)
        strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

bool isBroadcastableTo(const Shape& sourceShape, const Shape& targetShape)
{
    const auto isCompatibleDim = [](std::int64_t dim, std::int64_t targetDim) { return dim == 1 || dim == targetDim; };
    return sourceShape.size() <= targetShape.size() &&
           std::ranges::equal(sourceShape, std::span(targetShape).last(sourceShape.size()), isCompatibleDim);
}

StridedView::StridedView(const Shape& shape)
    : StridedView(shape, computeRowMajorStrides(shape))
{}

StridedView::StridedView(const Shape& shape, const Shape& strides)
    : m_axes(shape.size())
{
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        appendRun(m_axes[axis], {shape[axis], strides[axis]});
}

std::optional<StridedView> StridedView::applyNode(const Graph& graph, const Node& node, ValueId result) const
{
    if (result == kNoValue || !graph.isStatic(node) || graph.getType(result).getElementCount() == 0)
        return std::nullopt;
    const Shape& outputShape = graph.getShape(result);
    if (isView(graph, node))
        return reshape(outputShape);
    if (node.isOp("Transpose") && outputShape.size() == getRank())
        return permute(getPermutation(graph, node));
    if (node.isOp("Expand"))
        return broadcastTo(outputShape);
    if (node.isOp("Tile"))
        return tileTo(outputShape);
    if (node.isOp("Slice"))
        return applySlice(graph, node, outputShape);

    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 0), getRank());
    if (node.isOp("Split") && !std::ranges::contains(node.outputs, kNoValue))
        return sliceAxis(axis, computeSplitOffset(graph, node, result, axis), outputShape[axis]);
    if (const auto index = node.isOp("Gather") ? graph.getScalar(node.getInput(1)) : std::nullopt) {
        const auto start = static_cast<std::int64_t>(*index);
        return sliceAxis(axis, start < 0 ? start + getShape()[axis] : start, 1).and_then([&](const StridedView& slice) {
            return slice.reshape(outputShape);
        });
    }
    return std::nullopt;
}

std::optional<StridedView> StridedView::applySlice(const Graph& graph, const Node& node, const Shape& outputShape) const
{
    const auto starts = findIntegerList(graph, node, "starts", 1);
    const auto axes = findIntegerList(graph, node, "axes", 3);
    const auto steps = findIntegerList(graph, node, "steps", 4);
    if (!starts || !axes || !steps)
        return std::nullopt;
    std::optional<StridedView> view = *this;
    for (std::size_t i = 0; view && i < starts->size(); ++i) {
        const std::size_t axis = axes->empty() ? i : normalizeAxis(axes->at(i), getRank());
        const std::int64_t axisSize = getShape().at(axis);
        const std::int64_t start = (*starts)[i] < 0 ? (*starts)[i] + axisSize : (*starts)[i];
        const std::int64_t step = steps->empty() || outputShape[axis] == 1 ? 1 : steps->at(i);
        view = view->sliceAxis(axis, std::clamp<std::int64_t>(start, 0, axisSize - 1), outputShape[axis], step);
    }
    return view;
}

std::optional<StridedView> StridedView::reshape(const Shape& targetShape) const
{
    if (getElementCount(targetShape) != getElementCount(this->getShape()))
        return std::nullopt;
    Runs remainingRuns = getMergedRuns();
    StridedView view;
    view.m_offset = m_offset;
    auto nextRun = remainingRuns.begin();
    for (std::int64_t remainingSize : targetShape) {
        Runs& axisRuns = view.m_axes.emplace_back();
        while (remainingSize > 1) {
            const std::int64_t factor = std::min(remainingSize, nextRun->size);
            if (remainingSize % factor != 0 || nextRun->size % factor != 0)
                return std::nullopt;
            remainingSize /= factor;
            nextRun->size /= factor;
            axisRuns.push_back({factor, nextRun->size * nextRun->stride});
            if (nextRun->size == 1)
                ++nextRun;
        }
    }
    return view;
}

StridedView StridedView::permute(std::span<const std::int64_t> permutation) const
{
    StridedView view = *this;
    for (std::size_t axis = 0; axis < getRank(); ++axis)
        view.m_axes[axis] = m_axes.at(static_cast<std::size_t>(permutation[axis]));
    return view;
}

std::optional<StridedView> StridedView::sliceAxis(std::size_t axis, std::int64_t start, std::int64_t elementCount,
                                                  std::int64_t step) const
{
    const auto axisStride = getStride(axis);
    const std::int64_t lastIndex = start + (elementCount - 1) * step;
    if (!axisStride || std::min(start, lastIndex) < 0 || std::max(start, lastIndex) >= getShape()[axis])
        return std::nullopt;
    StridedView view = *this;
    view.m_offset += start * *axisStride;
    view.m_axes[axis].clear();
    appendRun(view.m_axes[axis], {elementCount, *axisStride * step});
    return view;
}

StridedView StridedView::broadcastTo(const Shape& targetShape) const
{
    StridedView view = *this;
    view.m_axes.insert(view.m_axes.begin(), targetShape.size() - getRank(), Runs());
    return view.tileTo(targetShape);
}

StridedView StridedView::tileTo(const Shape& targetShape) const
{
    StridedView view = *this;
    const Shape sourceShape = getShape();
    for (std::size_t axis = 0; axis < getRank(); ++axis) {
        view.m_axes[axis].clear();
        appendRun(view.m_axes[axis], {targetShape[axis] / sourceShape[axis], 0});
        for (const Run& run : m_axes[axis])
            appendRun(view.m_axes[axis], run);
    }
    return view;
}

Shape StridedView::getShape() const
{
    Shape sizes(getRank(), 1);
    for (std::size_t axis = 0; axis < getRank(); ++axis) {
        for (const Run& run : m_axes[axis])
            sizes[axis] *= run.size;
    }
    return sizes;
}

std::optional<std::int64_t> StridedView::getStride(std::size_t axis) const
{
    const Runs& axisRuns = m_axes.at(axis);
    if (axisRuns.size() > 1)
        return std::nullopt;
    return axisRuns.empty() ? 0 : axisRuns.front().stride;
}

bool StridedView::isContiguous() const
{
    const Runs mergedRuns = getMergedRuns();
    return m_offset == 0 && (mergedRuns.empty() || (mergedRuns.size() == 1 && mergedRuns.front().stride == 1));
}

StridedView::Runs StridedView::getMergedRuns() const
{
    Runs mergedRuns;
    for (const Run& run : m_axes | std::views::join)
        appendRun(mergedRuns, run);
    return mergedRuns;
}

std::vector<std::int64_t> StridedView::computeOuterOffsets(std::size_t innerAxisCount) const
{
    std::vector<std::int64_t> offsets{m_offset};
    for (const Run& run : std::span(m_axes).first(getRank() - innerAxisCount) | std::views::join) {
        std::vector<std::int64_t> expandedOffsets;
        for (const std::int64_t baseOffset : offsets) {
            for (std::int64_t i = 0; i < run.size; ++i)
                expandedOffsets.push_back(baseOffset + i * run.stride);
        }
        offsets = std::move(expandedOffsets);
    }
    return offsets;
}

std::optional<std::vector<StridedView>> getOutputViews(const Graph& graph, const Node& node, const StridedView& input)
{
    std::vector<StridedView> views;
    std::int64_t splitOffset = 0;
    for (const ValueId output : node.outputs) {
        // applyNode is linear in a Split's output count, so later outputs are derived from the first.
        std::optional<StridedView> view;
        if (views.empty() || !node.isOp("Split")) {
            view = input.applyNode(graph, node, output);
        } else if (graph.getType(output).getElementCount() > 0) {
            const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 0), input.getRank());
            splitOffset += views.back().getShape()[axis];
            view = input.sliceAxis(axis, splitOffset, graph.getShape(output)[axis]);
        }
        if (!view)
            return std::nullopt;
        views.push_back(*std::move(view));
    }
    return views;
}

bool isRearrangement(const Graph& graph, const Node& node)
{
    return node.getInput(0) != kNoValue && !node.outputs.empty() && graph.isStatic(node) &&
           getOutputViews(graph, node, StridedView(graph.getShape(node.getInput(0))));
}

bool preservesElementOrder(const Graph& graph, const Node& node)
{
    return node.outputs.size() == 1 && isRearrangement(graph, node) &&
           graph.getType(node.getInput(0)).getElementCount() == graph.getType(node.getOutput(0)).getElementCount() &&
           StridedView(graph.getShape(node.getInput(0))).applyNode(graph, node, node.getOutput(0))->isContiguous();
}

} // namespace placelens
