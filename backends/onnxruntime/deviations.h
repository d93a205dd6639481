#pragma once

#include "core/model/graph.h"

#include <functional>

// The op variants for which the bundled ONNX Runtime deviates from the ONNX specification.

namespace placelens::ort {

struct Deviation
{
    std::string behavior; // A verb phrase whose subject is ONNX Runtime.
    std::string remedy;
    /// If set, rewrites a copy of the node, in a copy of its graph, so that ONNX Runtime computes the specified result.
    std::function<void(onnx::NodeProto&, onnx::GraphProto&)> rewrite;

    /// Formats `behavior` as a sentence that names the op type of `node`.
    std::string describeDeviation(const Node& node) const;
};

/// Finds a deviation caused by the attributes and shapes of `node`, independent of its data.
std::optional<Deviation> findDeviation(const Graph& graph, const Node& node);

/// Finds a deviation caused by the specific values in `operands`, the input tensors of `node`.
std::optional<Deviation> findDataDeviation(const Node& node, std::span<const Tensor> operands);

/// Rewrites `nodeCopy`, the proto of `node` in `graphCopy`, to avoid the deviations of `node` and its subgraph. Throws
/// Error on a deviation that has no rewrite.
void avoidDeviations(const Graph& graph, const Node& node, onnx::NodeProto& nodeCopy, onnx::GraphProto& graphCopy);

/// Whether ONNX Runtime traps or rounds on some integer operands of `node`. If so, call checkIntegerOperands() before
/// the run and checkFloat64Representability() on the result.
bool needsIntegerRangeCheck(const Graph& graph, const Node& node);

/// Throws Error if ONNX Runtime would trap or round on `operands`, the input tensors of `node`.
void checkIntegerOperands(const Node& node, std::span<const Tensor> operands);

/// Throws Error if ONNX Runtime computes `node` in float64, and an element of `tensor`, its int64 operand or result,
/// exceeds 2^53 in magnitude.
void checkFloat64Representability(const Node& node, const Tensor& tensor);

} // namespace placelens::ort
