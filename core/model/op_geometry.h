#pragma once

#include "core/model/graph.h"

#include <optional>
#include <vector>

// Op parameters derived from attributes and shapes, shared by legality checks, cost models and kernels. Each function
// requires a node with static types.

namespace placelens {

/// Returns the input index of the second operand of a MatMul or convolution `opType`. In quantized ops, a scale and a
/// zero point precede that operand.
std::size_t getWeightInputIndex(std::string_view opType);
ValueId getWeightInput(const Node& node);

/// `batchSize` multiplications of a rowCount × depth matrix by a depth × columnCount matrix.
struct MatMulDims
{
    std::int64_t batchSize = 1;
    std::int64_t rowCount = 1;
    std::int64_t depth = 1;
    std::int64_t columnCount = 1;

    double countMacs() const;
};

/// Supports MatMul, Gemm and the quantized MatMuls. Returns nullopt for any other op.
std::optional<MatMulDims> getMatMulDims(const Graph& graph, const Node& node);

/// The sliding window of a convolution or pooling op, per spatial axis, with auto_pad resolved.
struct Window
{
    Shape inputShape;
    Shape outputShape;
    Shape kernelShape;
    Shape strides;
    Shape dilations;
    Shape padsBegin;
    Shape padsEnd;
};

/// Sets the minimum pads that produce window.outputShape. For an odd total, the extra element goes at the end if
/// `isSameUpper`, otherwise at the start.
void applySamePadding(Window& window, bool isSameUpper);

/// Supports Conv, quantized convolutions and pooling ops, including global ones. Returns nullopt for any other op.
std::optional<Window> getSlidingWindow(const Graph& graph, const Node& node);

/// Whether `node` is a pooling op that rounds its output size up. Does not require static types.
bool usesCeilMode(const Node& node);

/// The dimensions of an LSTM, GRU or RNN.
struct RnnDims
{
    std::int64_t sequenceLength = 0;
    std::int64_t batchSize = 0;
    std::int64_t inputSize = 0;
    std::int64_t hiddenSize = 0;
    std::int64_t directionCount = 0;
    std::int64_t gateCount = 0;
};

std::optional<RnnDims> getRnnDims(const Graph& graph, const Node& node);

/// Converts a negative `axis` to `axis + rank`.
std::size_t normalizeAxis(std::int64_t axis, std::size_t rank);

/// The axis of a Softmax or LogSoftmax. Before opset 13, this axis and all later ones are flattened into one.
std::size_t getSoftmaxAxis(const Graph& graph, const Node& node);

/// Returns the input shape of `node` as [outer, length, inner], where the middle axis is normalized.
Shape getSoftmaxShape(const Graph& graph, const Node& node);

/// Returns the axes that a Reduce op reduces, in ascending order, or nullopt if they are not constant.
std::optional<std::vector<std::size_t>> getReducedAxes(const Graph& graph, const Node& node);

/// Returns the input axis for each output axis of a Transpose.
std::vector<std::int64_t> getPermutation(const Graph& graph, const Node& node);

/// Whether `node` reads only as many elements of input 0 as it writes, as Gather and Slice do.
bool isGatherOrSlice(const Node& node);

/// Whether output 0 of `node` has the same bytes as input 0, as in Reshape, Identity or a Cast to the same type.
bool isView(const Graph& graph, const Node& node);

} // namespace placelens
