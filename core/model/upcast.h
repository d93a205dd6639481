#pragma once

#include "core/model/graph.h"

#include <memory>
#include <span>

// Type legalization. A device that lacks an op for float16 or bfloat16 upcasts the operands to float32, computes, and
// downcasts the result. Operands are never downcast for computation: a float64 op stays float64.

namespace placelens {

bool isHalfPrecision(DataType type);

/// Whether any of `steps` has a float16 or bfloat16 input or output.
bool usesHalfPrecision(const Graph& graph, std::span<const Node> steps);

/// Whether `node` is an explicit Cast to half precision. Its rounding is part of the model, so it is never fused.
bool isDowncast(const Graph& graph, const Node& node);

/// Converts a half-precision `tensor` to float32. Returns any other tensor unchanged.
Tensor upcastToFloat32(const Tensor& tensor);

/// Returns a copy of `graph` with the same ids and float32 for every half-precision type, or null if there is none.
/// Downcasts get an unknown op type, so that nothing fuses across them. `graph` must outlive the copy.
std::shared_ptr<const Graph> upcastToFloat32(const Graph& graph);

} // namespace placelens
