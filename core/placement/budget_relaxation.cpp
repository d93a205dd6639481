#include "core/placement/budget_relaxation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace placelens {
namespace {

constexpr int kMaxCutsPerIteration = 12;
constexpr double kLineSearchTolerance = 1e-4;
constexpr double kPeakSharpness = 8;
constexpr double kLearningRate = 1.5;

double computeWeightedSum(std::span<const double> weights, std::span<const std::int64_t> bytes)
{
    return std::inner_product(weights.begin(), weights.end(), bytes.begin(), 0.0);
}

/// Favors the peak of each run of steps that exceed the budget. The other steps get weight 0.
std::vector<double> computeInitialLogWeights(std::span<const std::int64_t> excessBytes)
{
    std::vector<double> logWeights;
    const auto isSameRun = [](std::int64_t lhs, std::int64_t rhs) { return (lhs > 0) == (rhs > 0); };
    for (const auto run : excessBytes | std::views::chunk_by(isSameRun)) {
        const auto peakExcessBytes = static_cast<double>(std::ranges::max(run));
        for (const std::int64_t excess : run)
            logWeights.push_back(excess > 0 ? kPeakSharpness * static_cast<double>(excess) / peakExcessBytes
                                            : -std::numeric_limits<double>::infinity());
    }
    return logWeights;
}

} // namespace

BudgetRelaxation::BudgetRelaxation(const BudgetProblem& problem)
    : m_problem(problem)
    , m_unconstrainedPoint{static_cast<double>(problem.unconstrainedSolution.cost),
                           problem.computeExcessBytes(problem.unconstrainedSolution.onSourceSide)}
    , m_logWeights(computeInitialLogWeights(m_unconstrainedPoint.excessBytes))
{
    const MinCut::Solution emptySolution = problem.solveGreedily({});
    m_emptyPoint = {static_cast<double>(emptySolution.cost), problem.computeExcessBytes(emptySolution.onSourceSide)};
}

BudgetRelaxation::Result BudgetRelaxation::runIteration()
{
    const std::vector<double> weights = computeStepWeights();
    Result result{m_problem.unconstrainedSolution.cost, std::vector<int>(m_problem.cut.getVertices().size())};
    Point overBudgetPoint = m_unconstrainedPoint;
    Point underBudgetPoint = m_emptyPoint;
    for (Point* point : {&overBudgetPoint, &underBudgetPoint})
        point->weightedExcess = computeWeightedSum(weights, point->excessBytes);

    // The Lagrangian is concave and piecewise linear in the scale, so the next scale is where two tangents intersect.
    for (int cutCount = 0; cutCount < kMaxCutsPerIteration; ++cutCount) {
        const double scale = std::max(0.0, (underBudgetPoint.cost - overBudgetPoint.cost) /
                                               (overBudgetPoint.weightedExcess - underBudgetPoint.weightedExcess));
        const double upperBound = overBudgetPoint.cost + scale * overBudgetPoint.weightedExcess;
        Point point = solveAtScale(scale, weights, result);
        if (upperBound - static_cast<double>(result.lowerBound) <= kLineSearchTolerance * upperBound)
            break;
        (point.weightedExcess > 0 ? overBudgetPoint : underBudgetPoint) = std::move(point);
    }
    result.hasConverged = !updateStepWeights(overBudgetPoint, underBudgetPoint);
    return result;
}

/// The first iteration weights only the highest peak, which is optimal if constants or one peak dominate memory.
std::vector<double> BudgetRelaxation::computeStepWeights() const
{
    const std::int64_t peakExcessBytes = std::ranges::max(m_unconstrainedPoint.excessBytes);
    const double maxLogWeight = std::ranges::max(m_logWeights);
    std::vector<double> weights(m_logWeights.size());
    for (std::size_t step = 0; step < weights.size(); ++step) {
        if (m_iterationCount > 0)
            weights[step] = std::exp(m_logWeights[step] - maxLogWeight);
        else if (m_unconstrainedPoint.excessBytes[step] == peakExcessBytes)
            weights[step] = 1;
    }
    return weights;
}

BudgetRelaxation::Point BudgetRelaxation::solveAtScale(double scale, std::span<const double> stepWeights,
                                                       Result& result) const
{
    std::vector<double> prefixSums(stepWeights.size() + 1);
    std::partial_sum(stepWeights.begin(), stepWeights.end(), prefixSums.begin() + 1);

    // A penalty that is rounded down or capped still gives a valid bound.
    MinCut cut = m_problem.cut;
    const double maxPenalty =
        static_cast<double>(cut.getRemainingCapacity()) / static_cast<double>(2 * m_problem.tensors.size());
    std::vector<MinCut::Capacity> penalties;
    for (const BudgetProblem::Tensor& tensor : m_problem.tensors) {
        const double weight = prefixSums[tensor.lastStep + 1] - prefixSums[tensor.firstStep];
        penalties.push_back(
            static_cast<MinCut::Capacity>(std::min(scale * weight * static_cast<double>(tensor.bytes), maxPenalty)));
        if (penalties.back() > 0)
            cut.addCostFromAny(tensor.users, MinCut::kSink, penalties.back());
    }
    MinCut::Solution solution = cut.solve();

    const double budgetTerm = std::ceil(scale * computeWeightedSum(stepWeights, m_problem.availableBytes));
    if (budgetTerm < static_cast<double>(solution.cost))
        result.lowerBound = std::max(result.lowerBound, solution.cost - static_cast<MinCut::Capacity>(budgetTerm));
    for (const MinCut::Vertex vertex : m_problem.candidates)
        result.priorities[vertex] += solution.onSourceSide[vertex] ? 1 : 0;

    for (const auto [tensor, penalty] : std::views::zip(m_problem.tensors, penalties))
        solution.cost -= tensor.isResident(solution.onSourceSide) ? penalty : 0;
    Point point{static_cast<double>(solution.cost), m_problem.computeExcessBytes(solution.onSourceSide)};
    point.weightedExcess = computeWeightedSum(stepWeights, point.excessBytes);
    return point;
}

bool BudgetRelaxation::updateStepWeights(const Point& overBudgetPoint, const Point& underBudgetPoint)
{
    const double fraction =
        underBudgetPoint.weightedExcess / (underBudgetPoint.weightedExcess - overBudgetPoint.weightedExcess);
    std::vector<double> excessBytes(m_logWeights.size());
    for (std::size_t step = 0; step < excessBytes.size(); ++step)
        excessBytes[step] = std::lerp(static_cast<double>(underBudgetPoint.excessBytes[step]),
                                      static_cast<double>(overBudgetPoint.excessBytes[step]), fraction);
    const double maxExcess = std::ranges::max(excessBytes);
    if (maxExcess < 1)
        return false;
    if (m_iterationCount > 0) {
        const double learningRate = kLearningRate / std::sqrt(m_iterationCount);
        for (std::size_t step = 0; step < excessBytes.size(); ++step)
            m_logWeights[step] += learningRate * std::max(excessBytes[step] / maxExcess, -1.0);
    }
    ++m_iterationCount;
    return true;
}

} // namespace placelens
