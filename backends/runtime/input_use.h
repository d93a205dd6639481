#pragma once

#include "core/model/graph.h"

#include <optional>

namespace placelens {

/// Constraints on an input's elements, inferred from the nodes that consume those elements unchanged.
struct InputUse
{
    std::optional<std::int64_t> tableSize;  // The size of the smallest table that the elements index.
    std::optional<std::int64_t> fixedValue; // The required value of every element, such as a sequence length.
    bool isMask = false;                    // The elements are subtracted from 1, or cast to bool.
    bool mustBePositive = false;            // The elements feed a Sqrt, a Log or a divisor.
};

/// The result is indexed by ValueId, and computed in one pass. Only the entries of `inputs` are meaningful.
std::vector<InputUse> findInputUses(const Graph& graph, std::span<const ValueId> inputs);

InputUse findInputUse(const Graph& graph, ValueId input);

} // namespace placelens
