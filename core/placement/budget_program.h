#pragma once

#include "core/placement/budget_problem.h"

namespace placelens {

struct BudgetProgramResult
{
    std::vector<bool> onSourceSide;  // By vertex. The cut may exceed the budget by the solver's tolerance.
    MinCut::Capacity lowerBound = 0; // Over the cuts that differ from the incumbent only in the free vertices.
};

/// Solves `problem` as a mixed-integer program in `freeVertices`, with the other candidates as in `incumbent`.
/// The search stops within `acceptedGap` of the lower bound, or after a fixed number of branch-and-bound nodes.
BudgetProgramResult solveBudgetProgram(const BudgetProblem& problem, const MinCut::Solution& incumbent,
                                       std::span<const MinCut::Vertex> freeVertices, MinCut::Capacity acceptedGap);

} // namespace placelens
