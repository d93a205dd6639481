#pragma once

#include "core/placement/budget_problem.h"

namespace placelens {

/// The Lagrangian relaxation of a BudgetProblem. With a multiplier for each step, a resident tensor has a penalty, and
/// the relaxed problem is an unconstrained minimum cut.
///
/// Each iteration fixes the multipliers' ratios and searches for their best scale. Multiplicative weights then shift
/// the ratios towards the steps that are still over the budget.
class BudgetRelaxation
{
public:
    /// The unconstrained optimum of `problem` must exceed the budget. `problem` must outlive this object.
    explicit BudgetRelaxation(const BudgetProblem& problem);

    struct Result
    {
        MinCut::Capacity lowerBound = 0;
        std::vector<int> priorities; // By vertex: increases with the penalty that moves the vertex to the sink's side.
        bool hasConverged = false;   // No other multipliers give a higher bound.
    };

    Result runIteration();

private:
    /// A cut's Lagrangian is `cost` + scale × `weightedExcess`.
    struct Point
    {
        double cost = 0;
        std::vector<std::int64_t> excessBytes; // By step.
        double weightedExcess = 0;
    };

    std::vector<double> computeStepWeights() const;
    Point solveAtScale(double scale, std::span<const double> stepWeights, Result& result) const;
    /// Returns false if the convex combination of the two points that meets the weighted budget is within the budget at
    /// every step.
    bool updateStepWeights(const Point& overBudgetPoint, const Point& underBudgetPoint);

    const BudgetProblem& m_problem;
    Point m_unconstrainedPoint;
    Point m_emptyPoint;
    std::vector<double> m_logWeights; // By step.
    int m_iterationCount = 0;
};

} // namespace placelens
