#include "backends/opencl/ops/ops.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace placelens::opencl {
namespace {

bool appendLaunch(LoweredOp& loweredOp, std::optional<Launch> launch)
{
    if (!launch)
        return false;
    loweredOp.launches.push_back(*std::move(launch));
    return true;
}

/// Copies the node's input `inputIndex` into its output at `outputOffset`.
std::optional<Launch> makeCopyLaunch(const OpContext& op, std::size_t inputIndex, std::int64_t outputOffset)
{
    const Shape& shape = op.getInputShape(inputIndex);
    return makeMapLaunch(op.makeLaunch("map"), shape, {{op.getInputSlot(inputIndex), computeRowMajorStrides(shape)}},
                         {op.getOutputSlot(), computeRowMajorStrides(op.getOutputShape()), outputOffset}, "{0}");
}

} // namespace

MaybeLowered lowerRearrangement(const OpContext& op)
{
    const auto views = getOutputViews(op.storageGraph, op.getNode(), StridedView(op.getInputShape(0)));
    if (!views)
        return std::nullopt;
    LoweredOp loweredOp;
    for (const auto& [output, view] : std::views::zip(op.getNode().outputs, *views)) {
        Shape sizes;
        StridedTensor source{.slot = op.getInputSlot(0), .offset = view.getOffset()};
        for (const StridedView::Run& run : view.getMergedRuns()) {
            sizes.push_back(run.size);
            source.strides.push_back(run.stride);
        }
        if (!appendLaunch(loweredOp, makeMapLaunch(op.makeLaunch("map"), sizes, {source},
                                                   {op.getSlot(output), computeRowMajorStrides(sizes)}, "{0}")))
            return std::nullopt;
    }
    return loweredOp;
}

MaybeLowered lowerConcat(const OpContext& op)
{
    const Shape strides = computeRowMajorStrides(op.getOutputShape());
    const std::size_t axis = normalizeAxis(op.getNode().attributes.getInt("axis", 1), strides.size());
    LoweredOp loweredOp;
    std::int64_t outputOffset = 0;
    for (std::size_t inputIndex = 0; inputIndex < op.getNode().inputs.size(); ++inputIndex) {
        if (getElementCount(op.getInputShape(inputIndex)) == 0)
            continue;
        if (!appendLaunch(loweredOp, makeCopyLaunch(op, inputIndex, outputOffset)))
            return std::nullopt;
        outputOffset += op.getInputShape(inputIndex)[axis] * strides[axis];
    }
    return loweredOp;
}

MaybeLowered lowerPad(const OpContext& op)
{
    const Node& node = op.getNode();
    const ValueId padsInput = node.getInput(1);
    if (node.attributes.getString("mode", "constant") != "constant" || node.getInput(3) != kNoValue ||
        (padsInput != kNoValue && !op.graph.isConstant(padsInput)))
        return std::nullopt;
    const Shape pads =
        padsInput == kNoValue ? node.attributes.getInts("pads") : op.storageGraph.getConstant(padsInput).toIntegers();
    const Shape strides = computeRowMajorStrides(op.getOutputShape());
    if (pads.size() != 2 * strides.size() || std::ranges::any_of(pads, [](std::int64_t pad) { return pad < 0; }))
        return std::nullopt;

    Launch fillLaunch = op.makeLaunch("map");
    const bool hasValueInput = node.getInput(2) != kNoValue;
    const std::string fillExpression =
        hasValueInput ? "{0}" : fillLaunch.addFloat(node.attributes.getFloat("value", 0));
    std::vector<StridedTensor> inputs;
    if (hasValueInput)
        inputs.push_back({op.getInputSlot(2), {0}});
    LoweredOp loweredOp;
    appendLaunch(loweredOp, makeMapLaunch(fillLaunch, {getElementCount(op.getOutputShape())}, inputs,
                                          {op.getOutputSlot(), {1}}, fillExpression));
    const std::int64_t outputOffset = std::inner_product(strides.begin(), strides.end(), pads.begin(), std::int64_t{0});
    return appendLaunch(loweredOp, makeCopyLaunch(op, 0, outputOffset)) ? MaybeLowered(loweredOp) : std::nullopt;
}

MaybeLowered lowerGather(const OpContext& op)
{
    if (isRearrangement(op.storageGraph, op.getNode()))
        return lowerRearrangement(op);
    const Shape& shape = op.getInputShape(0);
    const std::size_t axis = normalizeAxis(op.getNode().attributes.getInt("axis", 0), shape.size());
    const std::int64_t columnCount = computeRowMajorStrides(shape)[axis];
    return toLoweredOp(op.makeLaunch("gather")
                           .addTensor("x", op.getInputSlot(0))
                           .addTensor("indices", op.getInputSlot(1))
                           .addTensor("y", op.getOutputSlot())
                           .addTensor("fault", {Slot::ErrorFlag()})
                           .addInteger("entries", shape[axis])
                           .addInteger("count", getElementCount(op.getInputShape(1)))
                           .splitIntoChunks(getElementCount(op.getOutputShape()) / columnCount, columnCount));
}

} // namespace placelens::opencl
