#include "core/placement/budgeted_cut.h"

#include "core/placement/budget_program.h"
#include "core/placement/budget_relaxation.h"

#include <algorithm>
#include <ranges>

namespace placelens {
namespace {

constexpr std::size_t kMaxExactCandidateCount = 100;
constexpr std::size_t kMaxFreeVertexCount = 100;
constexpr int kMaxRelaxationIterations = 40;
constexpr double kAcceptedGap = 0.009;

class BudgetSearch
{
public:
    BudgetSearch(const BudgetProblem& problem, const std::vector<bool>& initialSides, MinCut::Capacity baseCost)
        : m_problem(problem)
        , m_baseCost(baseCost)
        , m_bestCut{solveWithPreferredVertices(initialSides, problem.candidates), problem.unconstrainedSolution.cost}
    {}

    BudgetedCut run()
    {
        if (!isGapAccepted())
            runRelaxationSearch();
        if (!isGapAccepted())
            runMipSearch();
        m_bestCut.lowerBound = std::min(m_bestCut.lowerBound, m_bestCut.solution.cost);
        return std::move(m_bestCut);
    }

private:
    MinCut::Capacity getAcceptedGap() const
    {
        const double totalCost = std::max(0.0, static_cast<double>(m_baseCost + m_bestCut.lowerBound));
        return m_problem.candidates.size() <= kMaxExactCandidateCount
                   ? 0
                   : static_cast<MinCut::Capacity>(kAcceptedGap * totalCost);
    }

    bool isGapAccepted() const { return m_bestCut.solution.cost - m_bestCut.lowerBound <= getAcceptedGap(); }

    void updateIncumbent(MinCut::Solution solution)
    {
        if (solution.cost < m_bestCut.solution.cost)
            m_bestCut.solution = std::move(solution);
    }

    /// Admits the vertices that `isPreferred` selects first, and fills the remaining memory from `order`.
    MinCut::Solution solveWithPreferredVertices(const std::vector<bool>& isPreferred,
                                                std::vector<MinCut::Vertex> order) const
    {
        std::ranges::stable_partition(order, [&](MinCut::Vertex vertex) { return isPreferred[vertex]; });
        return m_problem.solveGreedily(order);
    }

    /// Vertices of equal priority stay in `order`. Repeated layers tie, and adjacent layers minimize transfers.
    void roundPriorities(const std::vector<int>& priorities, std::vector<MinCut::Vertex> order)
    {
        std::ranges::stable_sort(order, std::greater(), [&](MinCut::Vertex vertex) { return priorities[vertex]; });
        const MinCut::Solution solution = m_problem.solveGreedily(order);
        // The cut may exclude admitted vertices, and the reverse order reassigns their memory to other vertices.
        std::ranges::reverse(order);
        updateIncumbent(solveWithPreferredVertices(solution.onSourceSide, std::move(order)));
    }

    void runRelaxationSearch()
    {
        if (std::ranges::max(m_problem.computeExcessBytes(m_problem.unconstrainedSolution.onSourceSide)) <= 0) {
            m_bestCut.solution = m_problem.unconstrainedSolution;
            return;
        }
        BudgetRelaxation relaxation(m_problem);
        for (int iteration = 0; iteration < kMaxRelaxationIterations; ++iteration) {
            const BudgetRelaxation::Result result = relaxation.runIteration();
            m_bestCut.lowerBound = std::max(m_bestCut.lowerBound, result.lowerBound);
            roundPriorities(result.priorities, m_problem.candidates);
            roundPriorities(result.priorities, {m_problem.candidates.rbegin(), m_problem.candidates.rend()});
            if (result.hasConverged || isGapAccepted())
                return;
        }
    }

    /// The candidates that are nearest, in execution order, to a change of side in the incumbent.
    std::vector<MinCut::Vertex> selectFreeVertices() const
    {
        const auto isSameSide = [&](MinCut::Vertex lhs, MinCut::Vertex rhs) {
            return m_bestCut.solution.onSourceSide[lhs] == m_bestCut.solution.onSourceSide[rhs];
        };
        std::vector<std::pair<std::ptrdiff_t, MinCut::Vertex>> verticesByDistance;
        for (const auto run : m_problem.candidates | std::views::chunk_by(isSameSide)) {
            for (const auto [index, vertex] : std::views::enumerate(run))
                verticesByDistance.emplace_back(std::min(index, std::ssize(run) - 1 - index), vertex);
        }
        std::ranges::sort(verticesByDistance);
        return verticesByDistance | std::views::take(kMaxFreeVertexCount) | std::views::values |
               std::ranges::to<std::vector>();
    }

    void runMipSearch()
    {
        const std::vector<MinCut::Vertex> freeVertices = selectFreeVertices();
        const BudgetProgramResult result =
            solveBudgetProgram(m_problem, m_bestCut.solution, freeVertices, getAcceptedGap());
        updateIncumbent(solveWithPreferredVertices(result.onSourceSide, m_problem.candidates));
        if (freeVertices.size() == m_problem.candidates.size())
            m_bestCut.lowerBound = std::max(m_bestCut.lowerBound, result.lowerBound);
    }

    const BudgetProblem& m_problem;
    MinCut::Capacity m_baseCost;
    BudgetedCut m_bestCut;
};

} // namespace

BudgetedCut solveCutWithinBudget(const BudgetProblem& problem, const std::vector<bool>& initialSides,
                                 MinCut::Capacity baseCost)
{
    return BudgetSearch(problem, initialSides, baseCost).run();
}

} // namespace placelens
