#pragma once

#include "core/fusion/fusion_set.h"

#include <optional>

namespace placelens {

bool isByteInteger(DataType type);

/// Whether `node` is a quantize or QLinear op, whose outputs are rounded to quantization levels.
bool isQuantizationOp(const Node& node);

/// The two DequantizeLinear producers of a Conv, MatMul or Gemm in a QDQ model. Each node gives its operand's quantized
/// tensor, scale and zero point, which are always used together.
struct QdqOperands
{
    const Node* activation = nullptr; // 8-bit, with a constant per-tensor scale.
    const Node* weights = nullptr;    // Constant symmetric int8, with a per-tensor or per-channel scale.
};

/// Empty unless `node` can run directly on the quantized operands.
std::optional<QdqOperands> findQdqOperands(const Graph& graph, const Node& node);

/// Counts the leading `steps` that match dynamic quantization's pattern: a MatMulInteger with constant weights, a Cast
/// to float, a Mul by the scale and an Add of the bias. The result is 0, 1, 3 or 4.
std::size_t countIntegerMatMulSteps(const Graph& graph, std::span<const Node> steps);

/// Adds a fusion to `fusions` wherever countIntegerMatMulSteps() matches 3 or 4 steps.
void addIntegerMatMulFusions(const Graph& graph, FusionSet& fusions);

} // namespace placelens
