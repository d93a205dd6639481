#include "core/placement/budget_problem.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

namespace placelens {
namespace {

/// A segment tree over the steps, with range addition and a global minimum.
class FreeBytesTree
{
public:
    explicit FreeBytesTree(std::span<const std::int64_t> freeBytes)
        : m_leafCount(std::bit_ceil(freeBytes.size()))
        , m_subtreeMinima(2 * m_leafCount, std::numeric_limits<std::int64_t>::max())
        , m_pendingDeltas(2 * m_leafCount)
    {
        std::ranges::copy(freeBytes, std::span(m_subtreeMinima).subspan(m_leafCount).begin());
        for (std::size_t index = m_leafCount - 1; index > 0; --index)
            updateMinimum(index);
    }

    std::int64_t getMinimum() const { return m_subtreeMinima[1]; }

    void addToRange(std::size_t firstStep, std::size_t lastStep, std::int64_t bytes)
    {
        for (std::size_t leftIndex = m_leafCount + firstStep, rightIndex = m_leafCount + lastStep + 1;
             leftIndex < rightIndex; leftIndex /= 2, rightIndex /= 2) {
            if (leftIndex % 2 == 1)
                addToSubtree(leftIndex++, bytes);
            if (rightIndex % 2 == 1)
                addToSubtree(--rightIndex, bytes);
        }
        for (const std::size_t step : {firstStep, lastStep}) {
            for (std::size_t index = (m_leafCount + step) / 2; index > 0; index /= 2)
                updateMinimum(index);
        }
    }

private:
    void addToSubtree(std::size_t index, std::int64_t bytes)
    {
        m_subtreeMinima[index] += bytes;
        m_pendingDeltas[index] += bytes;
    }

    void updateMinimum(std::size_t index)
    {
        m_subtreeMinima[index] =
            std::min(m_subtreeMinima[2 * index], m_subtreeMinima[2 * index + 1]) + m_pendingDeltas[index];
    }

    std::size_t m_leafCount;
    std::vector<std::int64_t> m_subtreeMinima;
    std::vector<std::int64_t> m_pendingDeltas;
};

/// The free memory at each step, as vertices move to the source's side and back.
class MemoryTracker
{
public:
    explicit MemoryTracker(const BudgetProblem& problem)
        : m_tensors(problem.tensors)
        , m_tensorsByVertex(problem.cut.getVertices().size())
        , m_userCounts(m_tensors.size())
        , m_freeBytes(problem.availableBytes)
    {
        for (std::size_t index = 0; index < m_tensors.size(); ++index) {
            for (const MinCut::Vertex user : m_tensors[index].users)
                m_tensorsByVertex[user].push_back(index);
        }
    }

    /// Returns false, and changes nothing, if adding `vertex` would exceed the budget.
    bool tryAddVertex(MinCut::Vertex vertex)
    {
        for (const std::size_t index : m_tensorsByVertex[vertex]) {
            if (const BudgetProblem::Tensor& tensor = m_tensors[index]; m_userCounts[index]++ == 0)
                m_freeBytes.addToRange(tensor.firstStep, tensor.lastStep, -tensor.bytes);
        }
        if (m_freeBytes.getMinimum() >= 0)
            return true;
        removeVertex(vertex);
        return false;
    }

    void removeVertex(MinCut::Vertex vertex)
    {
        for (const std::size_t index : m_tensorsByVertex[vertex]) {
            if (const BudgetProblem::Tensor& tensor = m_tensors[index]; --m_userCounts[index] == 0)
                m_freeBytes.addToRange(tensor.firstStep, tensor.lastStep, tensor.bytes);
        }
    }

private:
    std::span<const BudgetProblem::Tensor> m_tensors;
    std::vector<std::vector<std::size_t>> m_tensorsByVertex;
    std::vector<std::size_t> m_userCounts;
    FreeBytesTree m_freeBytes;
};

void appendMemoryRequirements(BudgetProblem& problem, const MemoryRequirements& requirements,
                              std::span<const MinCut::Vertex> vertexByNode, std::int64_t budgetBytes)
{
    const std::size_t stepOffset = problem.availableBytes.size();
    problem.availableBytes.resize(stepOffset + requirements.getStepCount(), budgetBytes);
    for (const MemoryRequirements::Tensor& tensor : requirements.getTensors()) {
        std::vector<MinCut::Vertex> users;
        users.reserve(tensor.users.size());
        for (const NodeId node : tensor.users)
            users.push_back(vertexByNode[node]);
        std::ranges::sort(users);
        users.erase(std::ranges::unique(users).begin(), users.end());
        problem.tensors.push_back({tensor.bytes, std::move(users),
                                   stepOffset + (tensor.isWeight ? 0 : tensor.firstStep),
                                   stepOffset + (tensor.isWeight ? requirements.getStepCount() - 1 : tensor.lastStep)});
    }
}

/// Moves the tensors of pinned nodes from `tensors` into `availableBytes`.
void subtractPinnedTensors(BudgetProblem& problem)
{
    std::vector<bool> isPinned(problem.cut.getVertices().size());
    isPinned[MinCut::kSource] = true;
    std::ranges::transform(problem.computeExcessBytes(isPinned), problem.availableBytes.begin(), std::negate());
    std::erase_if(problem.tensors, [&](const BudgetProblem::Tensor& tensor) { return tensor.isResident(isPinned); });
}

/// Fixes the candidates that `isExcluded` selects on the sink's side.
template <typename Predicate>
void excludeCandidates(BudgetProblem& problem, const Predicate& isExcluded)
{
    for (const MinCut::Vertex vertex : problem.candidates) {
        if (isExcluded(vertex))
            problem.cut.fixSide(vertex, false);
    }
    std::erase_if(problem.candidates, [&](MinCut::Vertex vertex) { return problem.cut.getFixedSide(vertex) == false; });
}

} // namespace

bool BudgetProblem::Tensor::isResident(const std::vector<bool>& onSourceSide) const
{
    return std::ranges::any_of(users, [&](MinCut::Vertex user) { return onSourceSide[user]; });
}

BudgetProblem::BudgetProblem(MinCut network, std::span<const MinCut::Vertex> vertexByNode,
                             std::span<const NodeId> executionOrder,
                             std::span<const MemoryRequirements> requirementsByShape, std::int64_t budgetBytes)
    : cut(std::move(network))
{
    std::vector<bool> isListed(cut.getVertices().size());
    for (const NodeId node : executionOrder) {
        if (const MinCut::Vertex vertex = vertexByNode[node]; vertex > MinCut::kSink && !isListed[vertex]) {
            isListed[vertex] = true;
            candidates.push_back(vertex);
        }
    }
    for (const MemoryRequirements& requirements : requirementsByShape)
        appendMemoryRequirements(*this, requirements, vertexByNode, budgetBytes);
    subtractPinnedTensors(*this);

    MemoryTracker tracker(*this);
    excludeCandidates(*this, [&](MinCut::Vertex vertex) {
        const bool fitsIndividually = tracker.tryAddVertex(vertex);
        if (fitsIndividually)
            tracker.removeVertex(vertex);
        return !fitsIndividually;
    });
    unconstrainedSolution = cut.solve();
    const auto isOnSinkSide = [&](MinCut::Vertex vertex) { return !unconstrainedSolution.onSourceSide[vertex]; };
    excludeCandidates(*this, isOnSinkSide);
    for (Tensor& tensor : tensors)
        std::erase_if(tensor.users, isOnSinkSide);
    std::erase_if(tensors, [](const Tensor& tensor) { return tensor.users.empty(); });
}

std::vector<std::int64_t> BudgetProblem::computeExcessBytes(const std::vector<bool>& onSourceSide) const
{
    std::vector<std::int64_t> excessBytes(availableBytes.size() + 1);
    for (const Tensor& tensor : tensors) {
        if (tensor.isResident(onSourceSide)) {
            excessBytes[tensor.firstStep] += tensor.bytes;
            excessBytes[tensor.lastStep + 1] -= tensor.bytes;
        }
    }
    excessBytes.pop_back();
    std::partial_sum(excessBytes.begin(), excessBytes.end(), excessBytes.begin());
    std::ranges::transform(excessBytes, availableBytes, excessBytes.begin(), std::minus());
    return excessBytes;
}

MinCut::Solution BudgetProblem::solveGreedily(std::span<const MinCut::Vertex> priorityOrder) const
{
    MemoryTracker tracker(*this);
    std::vector<bool> isAdmitted(cut.getVertices().size());
    for (const MinCut::Vertex vertex : priorityOrder)
        isAdmitted[vertex] = tracker.tryAddVertex(vertex);
    MinCut restrictedCut = cut;
    for (const MinCut::Vertex vertex : candidates) {
        if (!isAdmitted[vertex])
            restrictedCut.fixSide(vertex, false);
    }
    return restrictedCut.solve();
}

} // namespace placelens
