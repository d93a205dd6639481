#pragma once

#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/gemm.h"
#include "core/fusion/traced_operand.h"
#include "core/model/op_geometry.h"

#include <memory>

namespace placelens::cpu {

/// A strided view indexed as a batch of matrices, with precomputed offsets.
class MatrixStack
{
public:
    explicit MatrixStack(const StridedView& view);

    std::int64_t size() const { return std::ssize(m_offsets); }
    Extent getExtent() const { return m_extent; }

    template <typename T>
    Matrix<T> getMatrix(T* base, std::int64_t index) const
    {
        return {base + m_offsets[static_cast<std::size_t>(index)], m_rowStride, m_columnStride};
    }

private:
    std::vector<std::int64_t> m_offsets;
    Extent m_extent;
    std::int64_t m_rowStride;
    std::int64_t m_columnStride;
};

/// Prepacks the constant right-hand operand `rightMatrix` into newly allocated weight memory.
std::shared_ptr<const float> packConstant(SourceMatrix rightMatrix, Extent extent);

/// Post-ops whose operands are inputs of a kernel.
class GemmEpilogue
{
public:
    /// Appends the post-op operands to `kernel.inputs`. Operands of the result's size are requested in `format`.
    GemmEpilogue(const KernelContext& context, std::span<const PostOp> postOps, std::int64_t columnCount,
                 HostFormat format, Kernel& kernel);

    /// Returns the post-ops, with their operands bound to the buffers of `frame`.
    std::span<const BoundPostOp> bind(const Frame& frame);
    /// Binds the post-ops and assigns them to `gemm`. A leading bias post-op becomes `gemm.bias`.
    void bind(const Frame& frame, Gemm& gemm);

private:
    std::vector<BoundPostOp> m_postOps;
    std::size_t m_firstInputIndex;
};

/// Returns the number of row blocks of a GEMM. Each block stays in cache while it is multiplied by every panel.
std::int64_t countRowBlocks(const MatMulDims& dims);

/// Partitions a batched GEMM among the threads, and calls body(batchIndex, strip) for each strip.
template <typename Body>
void forEachStrip(const MatMulDims& dims, const Body& body)
{
    const std::int64_t blockCount = countRowBlocks(dims);
    const std::int64_t panelWidth = getPanelWidth();
    const std::int64_t panelCount = ceilDivide(dims.columnCount, panelWidth);
    const std::int64_t tileCount = ceilDivide(ceilDivide(dims.rowCount, blockCount), kTileRowCount);

    parallelFor(
        dims.batchSize * blockCount * panelCount * tileCount, dims.depth * panelWidth / 4,
        [&](std::int64_t begin, std::int64_t end) {
            while (begin < end) {
                const std::int64_t stripTileCount = std::min(end - begin, tileCount - begin % tileCount);
                const std::int64_t column = begin / tileCount % panelCount * panelWidth;
                const std::int64_t blockIndex = begin / tileCount / panelCount;
                const std::int64_t firstTile = blockIndex % blockCount * tileCount + begin % tileCount;
                const std::int64_t firstRow = dims.rowCount * firstTile / (blockCount * tileCount);
                const std::int64_t endRow = dims.rowCount * (firstTile + stripTileCount) / (blockCount * tileCount);
                body(blockIndex / blockCount,
                     Strip{firstRow, column, {endRow - firstRow, std::min(panelWidth, dims.columnCount - column)}});
                begin += stripTileCount;
            }
        });
}

} // namespace placelens::cpu
