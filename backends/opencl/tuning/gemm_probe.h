#pragma once

#include "backends/opencl/ops/gemm.h"
#include "backends/runtime/kernel.h"

namespace placelens::opencl {

/// The device operands of one GEMM, for benchmarking tiles. Elements are small integers, so results are exact.
class GemmProbe
{
public:
    /// The operands are dense, regardless of the padding in `shape`.
    explicit GemmProbe(const GemmShape& shape);

    const GemmShape& getShape() const { return m_shape; }

    /// Compiles `tile`, which must be valid for the shape and `limits`, runs it once and validates the output. The
    /// returned function runs the kernel again and returns its time. Throws KernelFault on a compile, launch or
    /// validation failure.
    std::function<Microseconds()> prepareBenchmark(const GemmTile& tile, const GpuLimits& limits) const;

private:
    void checkResults() const;

    GemmShape m_shape;
    MatrixBatch m_lhs;
    MatrixBatch m_rhs;
    std::array<std::shared_ptr<void>, 3> m_deviceBuffers; // The lhs, the rhs and the result.
    std::vector<double> m_columnWeights;
    std::vector<double> m_expectedRowSums; // Each result row's sum, weighted by m_columnWeights.
};

} // namespace placelens::opencl
