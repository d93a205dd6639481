#include "backends/opencl/ops/gemm.h"

#include "backends/opencl/ops/ops.h"
#include "backends/runtime/memory.h"
#include "core/fusion/matmul.h"

#include <algorithm>
#include <ranges>

namespace placelens::opencl {
namespace {

/// The rounding error of an uncompensated float32 sum grows with the term count: about 1e-5 at 1024 equal terms.
constexpr int kMaxUncompensatedDepth = 1024;

struct MatrixAxis
{
    std::int64_t size = 1;
    std::int64_t stride = 1;
};

/// Returns the row axis and the column axis. An axis of size 1 may have any stride, and stride 1 is the fastest.
std::array<MatrixAxis, 2> getMatrixAxes(const StridedView& view)
{
    const Shape shape = view.getShape();
    const auto getAxis = [&](std::size_t axis) {
        return MatrixAxis{shape[axis], shape[axis] == 1 ? 1 : view.getStride(axis).value()};
    };
    return {getAxis(shape.size() - 2), getAxis(shape.size() - 1)};
}

Launch makeGemmLaunch(const GemmTile& tile, const GemmShape& shape, const MatrixBatch& lhs, const MatrixBatch& rhs)
{
    Slot::Table matrixOffsets;
    for (const auto [lhsOffset, rhsOffset] :
         std::views::zip(lhs.view.computeOuterOffsets(2), rhs.view.computeOuterOffsets(2)))
        matrixOffsets.insert(matrixOffsets.end(),
                             {static_cast<std::int32_t>(lhsOffset), static_cast<std::int32_t>(rhsOffset)});
    const auto [lhsRowAxis, lhsDepthAxis] = getMatrixAxes(lhs.view);
    const auto [rhsDepthAxis, rhsColumnAxis] = getMatrixAxes(rhs.view);

    Launch launch{.sourceName = "gemm", .laneCount = tile.getGroupSize(), .isTiled = true};
    launch.defineMacro("ITEM_ROWS", tile.itemRowCount)
        .defineMacro("ITEM_COLUMNS", tile.itemColumnCount)
        .defineMacro("GROUP_ROWS", tile.groupRowCount)
        .defineMacro("GROUP_COLUMNS", tile.groupColumnCount)
        .defineMacro("DEPTH_STEP", tile.depthStep)
        .defineMacro("VECTOR", tile.vectorWidth)
        .defineFlag("LOCAL_MEMORY", tile.usesLocalMemory)
        .defineFlag("DOUBLE_BUFFER", tile.usesDoubleBuffer)
        .defineFlag("PAD_LHS", tile.padsLhs)
        .defineFlag("PAD_RHS", tile.padsRhs)
        .defineFlag("IMAGE", tile.usesImage)
        .defineFlag("ADJ_LHS", shape.adjLhs)
        .defineFlag("ADJ_RHS", shape.adjRhs)
        .addTensor("a", lhs.slot)
        .addTensor("b", rhs.slot)
        .addTensor("starts", {std::move(matrixOffsets)})
        .addInteger("batch", shape.batchSize)
        .addInteger("rows", shape.m)
        .addInteger("columns", shape.n)
        .addInteger("depth", shape.k)
        .addInteger("cluster", tile.clusterSize);
    if (shape.adjLhs)
        launch.addStride("aRowStride", lhsRowAxis.stride).addInteger("aDepthStride", lhsDepthAxis.stride);
    else
        launch.addInteger("aRowStride", lhsRowAxis.stride).addStride("aDepthStride", 1);
    if (shape.adjRhs)
        launch.addStride("bDepthStride", rhsDepthAxis.stride).addInteger("bColumnStride", rhsColumnAxis.stride);
    else
        launch.addInteger("bDepthStride", rhsDepthAxis.stride).addStride("bColumnStride", 1);
    if (tile.usesImage)
        launch.image = {rhs.slot, shape.getStoredRowLength() / 4, shape.imageRowCount};
    return launch;
}

} // namespace

GemmShape computeGemmShape(const MatrixBatch& lhs, const MatrixBatch& rhs)
{
    const auto [rowAxis, depthAxis] = getMatrixAxes(lhs.view);
    const auto [rhsDepthAxis, columnAxis] = getMatrixAxes(rhs.view);
    GemmShape shape{.m = rowAxis.size,
                    .n = columnAxis.size,
                    .k = depthAxis.size,
                    .batchSize = getElementCount(lhs.view.getShape()) / (rowAxis.size * depthAxis.size),
                    .isHalf = lhs.slot.dtype == DataType::Float16,
                    .adjLhs = depthAxis.stride != 1,
                    .adjRhs = columnAxis.stride != 1};

    const std::int64_t rowLength = shape.getStoredRowLength();
    const auto [outerAxis, innerAxis] =
        shape.adjRhs ? std::pair(columnAxis, rhsDepthAxis) : std::pair(rhsDepthAxis, columnAxis);
    const auto isRowAligned = [&](std::int64_t offset) { return offset % rowLength == 0; };
    if (innerAxis.stride == 1 && (outerAxis.stride == rowLength || outerAxis.size == 1) &&
        isRowAligned(rhs.elementCount) && std::ranges::all_of(rhs.view.computeOuterOffsets(2), isRowAligned))
        shape.imageRowCount = rhs.elementCount / rowLength;
    return shape;
}

void appendGemm(LoweredOp& loweredOp, const MatrixBatch& lhs, const MatrixBatch& rhs, const GpuLimits& limits,
                const std::function<void(Launch&)>& attachEpilogue)
{
    const GemmShape& shape = loweredOp.gemmShape.value();
    const GemmGrid grid = computeGemmGrid(loweredOp.tileChoice.tile, shape, limits);
    Launch gemmLaunch = makeGemmLaunch(loweredOp.tileChoice.tile, shape, lhs, rhs);
    gemmLaunch.groupCount = grid.groupCount;
    const int depthStep = loweredOp.tileChoice.tile.depthStep;
    gemmLaunch.addInteger("sliceDepth", grid.sliceDepth)
        .defineFlag("LONG_SUM", std::min(grid.sliceDepth, shape.k) > kMaxUncompensatedDepth)
        .defineMacro("SEGMENT_DEPTH", kMaxUncompensatedDepth / depthStep * depthStep);
    if (grid.sliceCount == 1) {
        attachEpilogue(loweredOp.launches.emplace_back(std::move(gemmLaunch)));
        return;
    }

    const std::int64_t outputElementCount = shape.batchSize * shape.m * shape.n;
    const Slot partialSums{Slot::Scratch{alignSize(loweredOp.scratchBytes)}, DataType::Float32};
    loweredOp.scratchBytes = alignSize(loweredOp.scratchBytes) +
                             static_cast<std::size_t>(outputElementCount * grid.sliceCount) * sizeof(float);
    Launch sumLaunch{.sourceName = "gemm_sum", .laneCount = limits.isCpu ? 1 : gemmLaunch.laneCount};
    sumLaunch.addTensor("partials", partialSums)
        .addInteger("slices", grid.sliceCount)
        .addInteger("area", outputElementCount)
        .splitIntoChunks(shape.batchSize * shape.m, shape.n);
    loweredOp.launches.push_back(gemmLaunch.addTensor("y", partialSums).defineMacro("EPILOGUE", ""));
    attachEpilogue(loweredOp.launches.emplace_back(std::move(sumLaunch)));
}

MaybeLowered lowerMatMul(const OpContext& op)
{
    const auto matMul = matchMatMul(op.graph, op.steps);
    if (!matMul || matMul->stepCount != op.steps.size())
        return std::nullopt;
    const auto makeMatrixBatch = [&](const TracedOperand& operand) {
        return MatrixBatch{op.getSlot(operand.base), operand.view, op.graph.getType(operand.base).getElementCount()};
    };
    const MatrixBatch lhs = makeMatrixBatch(matMul->lhs);
    const MatrixBatch rhs = makeMatrixBatch(matMul->rhs);
    if (!isFloatingPoint(lhs.slot.dtype) || !isFloatingPoint(rhs.slot.dtype))
        return std::nullopt;

    LoweredOp loweredOp{.gemmShape = computeGemmShape(lhs, rhs)};
    loweredOp.tileChoice = op.setup.selectTile(*loweredOp.gemmShape, op.tileFailures);
    if (loweredOp.tileChoice.tile.usesImage && !op.graph.isConstant(matMul->rhs.base))
        loweredOp.insertedOps.emplace_back("copy to an image");
    appendGemm(loweredOp, lhs, rhs, op.setup.limits, [&](Launch& launch) {
        addEpilogue(launch, op, {.postOps = matMul->postOps, .result = matMul->result}, false);
    });
    return loweredOp;
}

} // namespace placelens::opencl
