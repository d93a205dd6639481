#pragma once

#include "core/fusion/traced_operand.h"

#include <set>

namespace placelens {

/// The operands of x·cos + concat(−x₂, x₁)·sin, where x₁ and x₂ are the halves of x's last axis. Each view has the
/// result's shape, and is contiguous along that axis.
struct Rotary
{
    TracedOperand x;
    TracedOperand cos;
    TracedOperand sin;
    ValueId result = kNoValue;
};

/// Returns the arithmetic nodes of a candidate rotary embedding around `concat`. Empty if there is no match.
std::set<NodeId> findRotaryCore(const Graph& graph, const Node& concat);

/// Empty unless all of `steps` form one rotary embedding.
std::optional<Rotary> matchRotary(const Graph& graph, std::span<const Node> steps);

} // namespace placelens
