#include "core/fusion/matmul.h"

#include "core/model/op_geometry.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace placelens {
namespace {

constexpr std::array<std::int64_t, 2> kTransposePermutation{1, 0};

/// Reshapes both operand views of `matMul` to batches of matrices over the output's batch axes.
bool reshapeToMatrixBatches(const Graph& graph, const Node& node, FusedMatMul& matMul)
{
    if (node.attributes.getInt("transA", 0) != 0)
        matMul.lhs.view = matMul.lhs.view.permute(kTransposePermutation);
    if (node.attributes.getInt("transB", 0) != 0)
        matMul.rhs.view = matMul.rhs.view.permute(kTransposePermutation);

    const MatMulDims dimensions = *getMatMulDims(graph, node);
    Shape batchShape = graph.getShape(node.getOutput(0));
    batchShape.resize(batchShape.size() - (matMul.lhs.view.getRank() > 1 ? 1U : 0U) -
                      (matMul.rhs.view.getRank() > 1 ? 1U : 0U));
    const auto reshapeOperand = [&](StridedView& view, std::int64_t rowCount, std::int64_t columnCount) {
        const auto matrixView = view.getRank() == 1 ? view.reshape({rowCount, columnCount}) : view;
        // ONNX's shape inference does not check that the K dimensions of a Gemm match.
        if (!matrixView || !std::ranges::equal(matrixView->getShape() | std::views::drop(matrixView->getRank() - 2),
                                               Shape{rowCount, columnCount}))
            return false;
        Shape shape = batchShape;
        shape.insert(shape.end(), {rowCount, columnCount});
        view = matrixView->broadcastTo(shape);
        return view.hasMatrixStrides();
    };
    if (!reshapeOperand(matMul.lhs.view, dimensions.rowCount, dimensions.depth) ||
        !reshapeOperand(matMul.rhs.view, dimensions.depth, dimensions.columnCount))
        return false;

    // If the batch shares one right-hand matrix, the batch axes of the left operand can often be folded into M.
    const auto flattenedLhs = matMul.lhs.view.reshape({dimensions.batchSize * dimensions.rowCount, dimensions.depth});
    const auto batchedRhs = matMul.rhs.view.reshape({dimensions.batchSize, dimensions.depth, dimensions.columnCount});
    if (flattenedLhs && flattenedLhs->hasMatrixStrides() && batchedRhs && batchedRhs->getStride(0) == 0) {
        matMul.lhs.view = *flattenedLhs;
        matMul.rhs.view = *batchedRhs->sliceAxis(0, 0, 1)->reshape({dimensions.depth, dimensions.columnCount});
    }
    return true;
}

} // namespace

std::optional<FusedMatMul> matchMatMul(const Graph& graph, std::span<const Node> steps)
{
    const auto anchor = std::ranges::find_if_not(steps, [&](const Node& step) { return isRearrangement(graph, step); });
    if (anchor == steps.end() || !(anchor->isOp("MatMul") || anchor->isOp("Gemm")) || !graph.isStatic(*anchor) ||
        graph.getType(anchor->getOutput(0)).dtype != DataType::Float32 ||
        getMatMulDims(graph, *anchor)->countMacs() == 0)
        return std::nullopt;

    const std::span<const Node> precedingSteps(steps.begin(), anchor);
    const auto lhs = traceInput(graph, precedingSteps, anchor->getInput(0));
    const auto rhs = traceInput(graph, precedingSteps, anchor->getInput(1));
    if (!lhs || !rhs)
        return std::nullopt;
    FusedMatMul matMul{*lhs, *rhs};
    if (!reshapeToMatrixBatches(graph, *anchor, matMul))
        return std::nullopt;

    if (const float alpha = anchor->attributes.getFloat("alpha", 1); alpha != 1)
        matMul.postOps.push_back(makeMulPostOp(alpha));
    if (const float beta = anchor->attributes.getFloat("beta", 1); anchor->getInput(2) != kNoValue && beta != 0) {
        auto addend =
            makeBinaryPostOp(graph, Pointwise::Add, anchor->getInput(2), graph.getShape(anchor->getOutput(0)), 1);
        if (!addend)
            return std::nullopt;
        addend->alpha = beta;
        matMul.postOps.push_back(*addend);
    }
    const Epilogue epilogue = matchEpilogue(graph, *anchor, {anchor + 1, steps.end()});
    matMul.postOps.append_range(epilogue.postOps);
    if (std::ranges::any_of(matMul.postOps,
                            [&](const PostOp& op) { return findProducerStep(precedingSteps, op.operand); }))
        return std::nullopt;
    matMul.result = epilogue.result;
    matMul.stepCount = precedingSteps.size() + 1 + epilogue.stepCount;
    return matMul;
}

bool hasValidConvWeights(const Graph& graph, const Node& conv, std::size_t weightIndex, std::size_t biasIndex)
{
    const Shape& inputShape = graph.getShape(conv.getInput(0));
    const Shape& weightShape = graph.getShape(conv.getInput(weightIndex));
    const std::int64_t groupCount = conv.attributes.getInt("group", 1);
    return weightShape.size() == inputShape.size() && weightShape.size() > 2 && groupCount >= 1 &&
           weightShape[0] % groupCount == 0 && inputShape[1] == weightShape[1] * groupCount &&
           (!conv.attributes.contains("kernel_shape") ||
            std::ranges::equal(conv.attributes.getInts("kernel_shape"), std::span(weightShape).subspan(2))) &&
           (conv.getInput(biasIndex) == kNoValue || graph.getShape(conv.getInput(biasIndex)) == Shape{weightShape[0]});
}

} // namespace placelens
