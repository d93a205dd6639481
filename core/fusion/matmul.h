#pragma once

#include "core/fusion/epilogue.h"
#include "core/fusion/traced_operand.h"

namespace placelens {

/// A float32 MatMul or Gemm, with its input rearrangements and its epilogue.
struct FusedMatMul
{
    TracedOperand lhs;           // batch… × rows × depth
    TracedOperand rhs;           // batch… × depth × columns, over the same batch axes.
    std::vector<PostOp> postOps; // Includes a Gemm's alpha and C.
    ValueId result = kNoValue;
    std::size_t stepCount = 0; // The number of matched steps.
};

/// Matches a prefix of `steps` as a fused MatMul or Gemm.
std::optional<FusedMatMul> matchMatMul(const Graph& graph, std::span<const Node> steps);

/// Whether the inputs of `conv` at `weightIndex` and `biasIndex` match its channel counts. ONNX's shape inference does
/// not check that, and a mismatch is left to the reference backend to report.
bool hasValidConvWeights(const Graph& graph, const Node& conv, std::size_t weightIndex = 1, std::size_t biasIndex = 2);

} // namespace placelens
