#pragma once

#include "core/placement/placer.h"

namespace placelens {

/// One rule that makes ops illegal or slow on the accelerator, with its latency impact.
struct Opportunity
{
    std::string cause;
    std::string remedy;
    std::vector<NodeId> nodes;
    std::size_t opCount = 0; // Nodes that the compiler merges count once.
    /// The decrease in the optimal total if the rule is relaxed and the placement is solved again. Empty if none of
    /// `nodes` has an estimate on the accelerator.
    std::optional<Microseconds> potentialSaving;
};

/// Sorted by descending potential saving. Empty if the memory limit constrains the plan.
std::vector<Opportunity> findMissedOpportunities(const Placer& placer);

} // namespace placelens
