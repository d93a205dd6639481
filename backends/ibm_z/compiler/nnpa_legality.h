#pragma once

#include "backends/ibm_z/compiler/compiler_op.h"
#include "backends/ibm_z/z_machine.h"
#include "core/model/rejection.h"

namespace placelens::ibm_z {

/// Whether an op is legal on the NNPA, and how onnx-mlir lowers it.
struct NnpaLegality
{
    enum class LoweringPath : std::uint8_t {
        Direct,
        AfterPad, // The CPU pads a convolution's input first.
        AsMatMul, // A convolution is lowered to a MatMul, after Im2Col on the CPU if required.
    };

    std::optional<Rejection> rejection;
    LoweringPath loweringPath = LoweringPath::Direct;

    /// Returns whether the compiler's heuristics assign the op a device. This includes a grouped Conv, which
    /// nevertheless runs on the CPU.
    bool isCandidate() const { return !rejection || loweringPath == LoweringPath::AfterPad; }
};

NnpaLegality checkNnpaLegality(const Graph& graph, const DynamicDims& dynamicDims, const ZMachine& machine,
                               const CompilerOp& op);

} // namespace placelens::ibm_z
