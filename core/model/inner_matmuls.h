#pragma once

#include "core/model/op_geometry.h"

namespace placelens {

/// A MatMul inside an op that op_geometry.h does not cover.
struct InnerMatMul
{
    MatMulDims dims;
    bool hasWeights = false;
};

/// Returns the MatMuls that dominate the cost of an Einsum, an attention op, or a quantized or fused ONNX Runtime op,
/// largest first. The shapes of `node` must be known.
std::vector<InnerMatMul> getInnerMatMuls(const Graph& graph, const Node& node);

/// Whether `node` is a MatMulNBits that allows blockwise 8-bit quantization of input A.
bool quantizesActivations(const Node& node);

/// Whether `node` may be compute-intensive but has no FLOP model, so that any estimate would be far too low.
bool hasUnknownFlopCount(const Graph& graph, const Node& node);

} // namespace placelens
