#pragma once

#include "core/fusion/traced_operand.h"

#include <set>

namespace placelens {

/// A Where that replaces the masked scores with a constant.
struct ScoreFilter
{
    TracedOperand condition; // heads… × queries × keys
    bool keepsWhereTrue = true;
    float fillValue = 0; // Includes the scalings that follow the Where.
};

/// The operands of softmax(scale(query·keys) + mask) · values. The leading axes of every view index the same heads.
struct Attention
{
    TracedOperand query;               // heads… × queries × depth
    TracedOperand keys;                // heads… × depth × keys
    TracedOperand values;              // heads… × keys × width
    std::optional<TracedOperand> mask; // heads… × queries × keys. Has at most one scaling, which is Linear.
    std::optional<ScoreFilter> filter; // Applied after scoreScalings, and before the mask.
    std::vector<PostOp> scoreScalings; // Applied to query·keys, in execution order.
    bool zeroesNan = false;            // A fully masked query row gives zeros instead of NaN.
    ValueId result = kNoValue;
    StridedView resultView; // heads… × queries × width, in the result's memory.
};

/// Returns the candidate attention nodes around `softmax`, from Q·Kᵀ to the MatMul with V. Empty if there is no match.
std::set<NodeId> findAttentionCore(const Graph& graph, const Node& softmax);

/// Empty unless all of `steps` form one attention pattern.
std::optional<Attention> matchAttention(const Graph& graph, std::span<const Node> steps);

} // namespace placelens
