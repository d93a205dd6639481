#pragma once

#include "core/fusion/epilogue.h"
#include "core/fusion/strided_view.h"

#include <flat_set>

namespace placelens {

/// Returns the node in `steps` that produces `value`, or null.
const Node* findProducerStep(std::span<const Node> steps, ValueId value);

/// Returns the values that `steps` produce. Faster than calling findProducerStep() for the inputs of every step.
std::flat_set<ValueId> collectStepOutputs(std::span<const Node> steps);

struct Scaling
{
    ValueId operand = kNoValue;
    PostOp op; // Linear or DivByScalar, with the same rounding as the original node.
};

/// Matches `node` as a Mul or Div by a constant scalar.
std::optional<Scaling> matchScaling(const Graph& graph, const Node& node);

/// A value expressed as a scaled view of `base`, so that a kernel can read `base` directly.
struct TracedOperand
{
    ValueId base = kNoValue;
    StridedView view;
    std::vector<PostOp> scalings; // In execution order. Merging them would change rounding and overflow.
};

/// Traces `value` backward through the rearrangements and scalings in `steps`, which must be in execution order.
/// The base may be another step's output.
TracedOperand traceOperand(const Graph& graph, std::span<const Node> steps, ValueId value);

/// Like traceOperand, but empty if the base is produced within `steps`.
std::optional<TracedOperand> traceInput(const Graph& graph, std::span<const Node> steps, ValueId value);

} // namespace placelens
