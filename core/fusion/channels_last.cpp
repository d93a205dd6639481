#include "core/fusion/channels_last.h"

#include "core/model/op_geometry.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace placelens {

std::vector<std::int64_t> getAxisOrder(std::size_t rank, bool channelsLast)
{
    std::vector<std::int64_t> order(rank);
    std::ranges::iota(order, 0);
    if (channelsLast && rank > 2)
        std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
}

Shape computeStrides(const Shape& shape, bool channelsLast)
{
    const std::vector<std::int64_t> order = getAxisOrder(shape.size(), channelsLast);
    const Shape storageStrides = computeRowMajorStrides(
        Shape(std::from_range, order | std::views::transform([&](std::int64_t axis) { return shape[axis]; })));
    Shape strides(shape.size());
    for (const auto [axis, stride] : std::views::zip(order, storageStrides))
        strides[axis] = stride;
    return strides;
}

StridedView makeDenseView(const Shape& shape, bool channelsLast)
{
    return {shape, computeStrides(shape, channelsLast)};
}

bool isLayoutSensitive(const Shape& shape)
{
    return shape.size() > 2 && shape[1] > 1 && getElementCount(std::span(shape).subspan(2)) > 1;
}

bool canBroadcastChannelsLast(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getOutput(0));
    return std::ranges::all_of(node.inputs, [&](ValueId input) {
        const Shape& inputShape = graph.getShape(input);
        if (inputShape.size() == shape.size())
            return true;
        if (!isBroadcastableTo(inputShape, shape))
            return false;
        const auto runs =
            StridedView(inputShape).broadcastTo(shape).permute(getAxisOrder(shape.size(), true)).getMergedRuns();
        return runs.empty() || runs.back().stride <= 1;
    });
}

bool isReductionOrGlobalPool(const Node& node)
{
    return node.domain.empty() && (node.opType.starts_with("Reduce") || node.opType.starts_with("Global"));
}

std::optional<std::vector<std::size_t>> findReductionAxes(const Graph& graph, const Node& node)
{
    if (!node.opType.starts_with("Global"))
        return getReducedAxes(graph, node);
    std::vector<std::size_t> spatialAxes(std::max<std::size_t>(graph.getType(node.getInput(0)).getRank(), 2) - 2);
    std::ranges::iota(spatialAxes, 2);
    return spatialAxes;
}

bool isSpatialReduction(const Graph& graph, const Node& node)
{
    const auto axes = findReductionAxes(graph, node);
    return axes && !axes->empty() && axes->front() == 2 &&
           axes->size() + 2 == graph.getType(node.getInput(0)).getRank();
}

StepLayout selectRearrangementLayout(const Graph& graph, const Node& node, bool isInputChannelsLast)
{
    const TensorType& type = graph.getType(node.getInput(0));
    const bool readsChannelsLast =
        isInputChannelsLast && makeDenseView(*type.shape, true).applyNode(graph, node, node.getOutput(0));
    if (isZeroCopyInLayout(graph, node, {readsChannelsLast, false}))
        return {readsChannelsLast, false};
    const bool isZeroCopy =
        type.dtype == DataType::Float32 && isZeroCopyInLayout(graph, node, {readsChannelsLast, true});
    return {readsChannelsLast, isZeroCopy || (readsChannelsLast && node.isAnyOf({"Slice", "Split"}))};
}

bool isZeroCopyInLayout(const Graph& graph, const Node& node, StepLayout layout)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const auto result = makeDenseView(shape, layout.readsChannelsLast).applyNode(graph, node, node.getOutput(0));
    return node.outputs.size() == 1 && result && getElementCount(result->getShape()) == getElementCount(shape) &&
           result->permute(getAxisOrder(result->getRank(), layout.writesChannelsLast)).isContiguous();
}

} // namespace placelens
