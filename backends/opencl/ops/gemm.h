#pragma once

#include "backends/opencl/lowering.h"

namespace placelens::opencl {

/// A batch of matrices in a tensor of `elementCount` elements.
struct MatrixBatch
{
    Slot slot;
    StridedView view;
    std::int64_t elementCount = 0;
};

GemmShape computeGemmShape(const MatrixBatch& lhs, const MatrixBatch& rhs);

/// Appends the launches of `lhs` × `rhs` with lowered.tileChoice. Their scratch memory follows lowered.scratchBytes.
/// `attachEpilogue` must define y and EPILOGUE on the last launch.
void appendGemm(LoweredOp& loweredOp, const MatrixBatch& lhs, const MatrixBatch& rhs, const GpuLimits& limits,
                const std::function<void(Launch&)>& attachEpilogue);

} // namespace placelens::opencl
