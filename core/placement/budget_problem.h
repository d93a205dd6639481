#pragma once

#include "core/placement/device_memory.h"
#include "core/placement/min_cut.h"

namespace placelens {

/// A minimum cut whose source side must fit in memory at every step.
///
/// Some optimum lies within the unconstrained optimum's source side, since a cut is submodular and removing a vertex
/// never adds memory use. So only that side's vertices are candidates, and the others are fixed on the sink's side.
struct BudgetProblem
{
    /// A tensor that is resident from `firstStep` to `lastStep` if any of `users` is on the source's side.
    struct Tensor
    {
        std::int64_t bytes = 0;
        std::vector<MinCut::Vertex> users;
        std::size_t firstStep = 0;
        std::size_t lastStep = 0;

        bool isResident(const std::vector<bool>& onSourceSide) const;
    };

    /// `vertexByNode` is indexed by NodeId. `requirementsByShape` covers each shape at which the plan must fit, and the
    /// shapes' steps are concatenated. The nodes at MinCut::kSource must fit in `budgetBytes`.
    BudgetProblem(MinCut network, std::span<const MinCut::Vertex> vertexByNode, std::span<const NodeId> executionOrder,
                  std::span<const MemoryRequirements> requirementsByShape, std::int64_t budgetBytes);

    /// By step: the resident bytes minus the available bytes.
    std::vector<std::int64_t> computeExcessBytes(const std::vector<bool>& onSourceSide) const;

    /// Admits each vertex of `priorityOrder` that still fits, and returns the minimum cut whose source side has no
    /// other candidate. The result is always within the budget.
    MinCut::Solution solveGreedily(std::span<const MinCut::Vertex> priorityOrder) const;

    MinCut cut;
    std::vector<MinCut::Vertex> candidates; // In execution order.
    std::vector<Tensor> tensors;
    std::vector<std::int64_t> availableBytes; // By step: the budget minus the pinned nodes' bytes.
    MinCut::Solution unconstrainedSolution;   // Excludes only the vertices that do not fit individually.
};

} // namespace placelens
