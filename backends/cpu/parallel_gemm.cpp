#include "backends/cpu/parallel_gemm.h"

#include "backends/runtime/memory.h"

namespace placelens::cpu {

MatrixStack::MatrixStack(const StridedView& view)
    : m_offsets(view.computeOuterOffsets(2))
    , m_extent{view.getShape()[view.getRank() - 2], view.getShape().back()}
    , m_rowStride(view.getStride(view.getRank() - 2).value())
    , m_columnStride(m_extent.columnCount == 1 ? 1 : view.getStride(view.getRank() - 1).value())
{}

std::shared_ptr<const float> packConstant(SourceMatrix rightMatrix, Extent extent)
{
    const auto packedMatrix = std::static_pointer_cast<float>(
        allocateWeights(static_cast<std::size_t>(getPackedSize(extent.rowCount, extent.columnCount)) * sizeof(float)));
    const std::int64_t panelWidth = getPanelWidth();
    parallelFor(ceilDivide(extent.columnCount, panelWidth), extent.rowCount * panelWidth,
                [&](std::int64_t begin, std::int64_t end) {
                    const std::int64_t firstColumn = begin * panelWidth;
                    packPanels(rightMatrix.getSubmatrix(0, firstColumn),
                               {extent.rowCount, std::min(end * panelWidth, extent.columnCount) - firstColumn},
                               packedMatrix.get() + extent.rowCount * firstColumn);
                });
    return packedMatrix;
}

std::int64_t countRowBlocks(const MatMulDims& dims)
{
    constexpr std::int64_t kFloatsPerBlock = std::int64_t{96} << 10;
    return ceilDivide(dims.rowCount, std::clamp<std::int64_t>(kFloatsPerBlock / dims.depth, 200, 400));
}

GemmEpilogue::GemmEpilogue(const KernelContext& context, std::span<const PostOp> postOps, std::int64_t columnCount,
                           HostFormat format, Kernel& kernel)
    : m_firstInputIndex(kernel.inputs.size())
{
    for (const PostOp& op : postOps) {
        const std::int64_t rowLength = op.variesByChannel ? columnCount : 1;
        m_postOps.push_back({context.applyApproximation(op, kernel),
                             {nullptr, op.variesByRow ? rowLength : 0, op.variesByChannel ? 1 : 0}});
        if (op.operand != kNoValue)
            kernel.inputs.push_back({.value = op.operand, .format = op.variesByRow ? format : HostFormat()});
    }
}

std::span<const BoundPostOp> GemmEpilogue::bind(const Frame& frame)
{
    std::size_t inputIndex = m_firstInputIndex;
    for (auto& [op, operand] : m_postOps) {
        if (op.operand != kNoValue)
            operand.data = frame.inputs[inputIndex++].as<const float>();
    }
    return m_postOps;
}

void GemmEpilogue::bind(const Frame& frame, Gemm& gemm)
{
    gemm.postOps = bind(frame);
    if (!gemm.bias && !m_postOps.empty() && m_postOps.front().op.isBias()) {
        gemm.bias = m_postOps.front().operand.data;
        gemm.postOps = gemm.postOps.subspan(1);
    }
}

} // namespace placelens::cpu
