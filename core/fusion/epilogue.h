#pragma once

#include "core/model/graph.h"

#include <optional>
#include <span>
#include <vector>

namespace placelens {

enum class Pointwise : std::uint8_t {
    Linear,      // alpha·x + beta
    Clip,        // Clamps x to [alpha, beta].
    LeakyRelu,   // With slope alpha.
    HardSigmoid, // alpha·x + beta, clipped to [0, 1].
    HardSwish,   // x·HardSigmoid(x)
    Sigmoid,
    Swish, // x·sigmoid(alpha·x)
    Tanh,
    GeluErf,
    GeluTanh,
    DivByScalar, // x / alpha
    Add,         // x + alpha·operand
    Mul,         // x·operand
};

/// One element-wise op that a kernel applies to its output, viewed as a rows × channels matrix.
struct PostOp
{
    Pointwise kind = Pointwise::Linear;
    float alpha = 1;
    float beta = 0;
    ValueId operand = kNoValue;
    bool variesByRow = false; // Whether `operand` differs between rows.
    bool variesByChannel = false;
    bool usesFastErf = false; // Set by a backend, on a GeluErf.

    bool isBias() const { return kind == Pointwise::Add && alpha == 1 && variesByChannel && !variesByRow; }
};

/// Makes the post-op x·factor, which preserves the sign of a zero.
inline PostOp makeMulPostOp(float factor)
{
    return {Pointwise::Linear, factor, -0.0F};
}

/// Makes the post-op min(max(x, lowerBound), upperBound), which gives NaN if either bound is NaN.
PostOp makeClipPostOp(float lowerBound, float upperBound);

/// Matches `node` as a unary float32 activation with constant parameters.
std::optional<PostOp> matchActivation(const Graph& graph, const Node& node);

/// Makes the post-op that adds or multiplies `operand` into an output of `shape`. Empty if `operand` is broadcast along
/// only some of the non-channel axes.
std::optional<PostOp> makeBinaryPostOp(const Graph& graph, Pointwise kind, ValueId operand, const Shape& shape,
                                       std::size_t channelAxis);

/// The ops that are applied to the output of a Conv, MatMul or Gemm before it is stored.
struct Epilogue
{
    const Node* batchNorm = nullptr; // Conv only. Precedes `postOps`, and folds into the weights.
    std::vector<PostOp> postOps;
    std::size_t stepCount = 0;
    ValueId result = kNoValue;
};

/// Matches the longest prefix of `followingSteps` in which each step consumes the previous step's output.
Epilogue matchEpilogue(const Graph& graph, const Node& anchor, std::span<const Node> followingSteps);

} // namespace placelens
