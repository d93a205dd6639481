#pragma once

#include "core/placement/budget_problem.h"

namespace placelens {

struct BudgetedCut
{
    MinCut::Solution solution;
    MinCut::Capacity lowerBound = 0;
};

/// Returns a feasible cut that costs no more than the feasible cut `initialSides`, which is indexed by vertex. A small
/// problem is solved exactly. A large one is solved to within 1% of the lower bound, or for a fixed number of minimum
/// cuts, so the result is deterministic. The 1% is relative to `baseCost` plus the cut's cost.
BudgetedCut solveCutWithinBudget(const BudgetProblem& problem, const std::vector<bool>& initialSides,
                                 MinCut::Capacity baseCost);

} // namespace placelens
