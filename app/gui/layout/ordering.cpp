#include "app/gui/layout/phases.h"

#include <algorithm>
#include <ranges>

namespace placelens::layout {
namespace {

constexpr int kOrderingRounds = 4;
/// computeSwapGain() is quadratic in the degree, so points of higher degree are ordered by the barycentre sweeps only.
constexpr std::size_t kMaxSwapDegree = 32;

/// Depth-first order lays out a tree without crossings. Low-priority bundles come last, so they start on the right.
std::vector<Point> computeDepthFirstOrder(const Layout& layout, const Adjacency& adjacency)
{
    std::vector<Point> order;
    order.reserve(layout.layerByPoint.size());
    std::vector<bool> visited(layout.layerByPoint.size());
    std::vector<Point> stack;
    const auto visitSubtree = [&](Point startPoint) {
        stack.push_back(startPoint);
        while (!stack.empty()) {
            const Point point = stack.back();
            stack.pop_back();
            if (visited[point])
                continue;
            visited[point] = true;
            order.push_back(point);
            for (const Neighbour neighbour : adjacency.lowerNeighbours[point] | std::views::reverse) {
                if (!neighbour.isLowPriority)
                    stack.push_back(neighbour.point);
            }
        }
    };
    for (const Segment& segment : layout.segments.getItems()) {
        if (!segment.isLowPriority)
            visitSubtree(segment.upperPoint);
    }
    for (Point point = 0; point < visited.size(); ++point)
        visitSubtree(point);
    return order;
}

class CrossingReducer
{
public:
    CrossingReducer(Layout& layout, const Adjacency& adjacency)
        : m_layout(layout)
        , m_adjacency(adjacency)
        , m_indexInLayer(layout.layerByPoint.size())
        , m_barycentres(layout.layerByPoint.size())
    {
        for (std::size_t layer = 0; layer < layout.layers.size(); ++layer)
            updateIndices(layer);
    }

    /// Returns the number of remaining crossings.
    std::size_t run()
    {
        Buckets<Point> bestLayers = m_layout.layers;
        std::size_t minCrossingCount = countCrossings();
        const std::size_t layerCount = m_layout.layers.size();
        for (int sweep = 0; sweep < 2 * kOrderingRounds && minCrossingCount > 0; ++sweep) {
            const bool isDownward = sweep % 2 == 0;
            for (std::size_t i = 1; i < layerCount; ++i)
                sortByBarycentre(isDownward ? i : layerCount - 1 - i, isDownward);
            for (std::size_t i = 0; i < layerCount; ++i)
                swapAdjacentPoints(isDownward ? layerCount - 1 - i : i);
            if (const std::size_t crossingCount = countCrossings(); crossingCount < minCrossingCount) {
                minCrossingCount = crossingCount;
                bestLayers = m_layout.layers;
            }
        }
        m_layout.layers = std::move(bestLayers);
        return minCrossingCount;
    }

private:
    void updateIndices(std::size_t layer)
    {
        std::uint32_t nextIndex = 0;
        for (const Point point : m_layout.layers[layer])
            m_indexInLayer[point] = nextIndex++;
    }

    /// Points with no neighbour in the reference layer keep their indices.
    void sortByBarycentre(std::size_t layer, bool useUpperLayer)
    {
        const std::span<Point> points = m_layout.layers[layer];
        if (points.size() < 2)
            return;
        const Buckets<Neighbour>& neighbours =
            useUpperLayer ? m_adjacency.upperNeighbours : m_adjacency.lowerNeighbours;
        m_movablePoints.clear();
        for (const Point point : points) {
            float weightedSum = 0;
            float totalWeight = 0;
            for (const Neighbour neighbour : neighbours[point]) {
                const float weight = neighbour.isLowPriority && neighbour.isLastSegment ? 1.0F / 64 : 1.0F;
                weightedSum += weight * static_cast<float>(m_indexInLayer[neighbour.point]);
                totalWeight += weight;
            }
            if (totalWeight > 0) {
                m_barycentres[point] = weightedSum / totalWeight;
                m_movablePoints.push_back(point);
            }
        }
        std::ranges::sort(m_movablePoints, {},
                          [&](Point point) { return std::pair(m_barycentres[point], m_indexInLayer[point]); });
        auto nextMovablePoint = m_movablePoints.begin();
        for (Point& point : points) {
            if (!neighbours[point].empty())
                point = *nextMovablePoint++;
        }
        updateIndices(layer);
    }

    /// Returns the reduction in crossings with one adjacent layer if the two points with `leftNeighbours` and
    /// `rightNeighbours` are swapped.
    int computeSwapGain(std::span<const Neighbour> leftNeighbours, std::span<const Neighbour> rightNeighbours) const
    {
        if (leftNeighbours.size() > kMaxSwapDegree || rightNeighbours.size() > kMaxSwapDegree)
            return 0;
        int gain = 0;
        for (const Neighbour leftNeighbour : leftNeighbours) {
            for (const Neighbour rightNeighbour : rightNeighbours) {
                if (leftNeighbour.point != rightNeighbour.point)
                    gain += m_indexInLayer[leftNeighbour.point] > m_indexInLayer[rightNeighbour.point] ? 1 : -1;
            }
        }
        return gain;
    }

    void swapAdjacentPoints(std::size_t layer)
    {
        const std::span<Point> points = m_layout.layers[layer];
        for (std::size_t i = 1; i < points.size(); ++i) {
            const Point leftPoint = points[i - 1];
            const Point rightPoint = points[i];
            const int gain =
                computeSwapGain(m_adjacency.upperNeighbours[leftPoint], m_adjacency.upperNeighbours[rightPoint]) +
                computeSwapGain(m_adjacency.lowerNeighbours[leftPoint], m_adjacency.lowerNeighbours[rightPoint]);
            if (gain > 0) {
                std::swap(points[i - 1], points[i]);
                std::swap(m_indexInLayer[leftPoint], m_indexInLayer[rightPoint]);
            }
        }
    }

    /// Counts the inversions between each pair of adjacent layers with a Fenwick tree.
    std::size_t countCrossings() const
    {
        std::size_t crossingCount = 0;
        std::vector<std::uint32_t> fenwickTree;
        for (std::size_t layer = 0; layer + 1 < m_layout.layers.size(); ++layer) {
            const std::size_t width = m_layout.layers[layer + 1].size();
            fenwickTree.assign(width + 1, 0);
            for (const Point point : m_layout.layers[layer]) {
                for (const Neighbour lowerNeighbour : m_adjacency.lowerNeighbours[point]) {
                    for (std::size_t i = width - m_indexInLayer[lowerNeighbour.point] - 1; i > 0; i &= i - 1)
                        crossingCount += fenwickTree[i];
                }
                for (const Neighbour lowerNeighbour : m_adjacency.lowerNeighbours[point]) {
                    for (std::size_t i = width - m_indexInLayer[lowerNeighbour.point]; i <= width; i += i & (~i + 1))
                        ++fenwickTree[i];
                }
            }
        }
        return crossingCount;
    }

    Layout& m_layout;
    const Adjacency& m_adjacency;
    std::vector<std::uint32_t> m_indexInLayer; // Indexed by Point.
    std::vector<float> m_barycentres;
    std::vector<Point> m_movablePoints;
};

} // namespace

void orderLayers(Layout& layout, const Adjacency& adjacency)
{
    std::vector<Point> order = computeDepthFirstOrder(layout, adjacency);
    const auto reduceCrossings = [&] {
        layout.layers = {layout.segments.size(), order, [&](Point point) { return layout.layerByPoint[point]; }};
        return CrossingReducer(layout, adjacency).run();
    };
    const std::size_t crossingCountOnRight = reduceCrossings();
    if (crossingCountOnRight == 0 || std::ranges::none_of(layout.segments.getItems(), &Segment::isLowPriority))
        return;

    // Sweeps never move a long bundle across the graph, so retry with the low-priority bundles initially on the left.
    Buckets<Point> rightSideLayers = std::move(layout.layers);
    std::ranges::stable_partition(order, [&](Point point) {
        return std::ranges::any_of(adjacency.lowerNeighbours[point],
                                   [](Neighbour neighbour) { return neighbour.isLowPriority; });
    });
    if (reduceCrossings() >= crossingCountOnRight)
        layout.layers = std::move(rightSideLayers);
}

} // namespace placelens::layout
