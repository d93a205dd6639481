#include "app/gui/layout/phases.h"

#include <algorithm>
#include <ranges>

// X-coordinate assignment. Vertex chains and edge bundles are merged into vertical blocks. Each block starts at the
// midpoint of its minimum and maximum feasible x, which prevents horizontal drift in a deep graph, and is then moved
// iteratively towards its neighbours.

namespace placelens::layout {
namespace {

using Block = std::uint32_t;

constexpr float kVertexSpacing = 22;
constexpr int kRefinementRounds = 4;
/// Extra initial spacing for edge bundles. Bundles are also refined last, so that vertex chains take priority.
constexpr float kInitialBundleMargin = 64;

/// Minimum horizontal distance between two blocks that are adjacent in some layer.
struct SeparationConstraint
{
    Block leftBlock = 0;
    Block rightBlock = 0;
    float minDistance = 0;
    float initialDistance = 0;
};

/// A segment that is vertical when `block` and `adjacentBlock` have the same x.
struct AlignmentEdge
{
    Block block = 0;
    Block adjacentBlock = 0;
    float weight = 0;
};

class CoordinateAssigner
{
public:
    CoordinateAssigner(Layout& layout, const Adjacency& adjacency)
        : m_layout(layout)
        , m_adjacency(adjacency)
        , m_blockByPoint(layout.layerByPoint.size())
    {}

    void run()
    {
        buildBlocks();
        buildConstraints();
        centreBlocks();
        refineCoordinates();

        m_layout.x.resize(m_blockByPoint.size());
        const auto [minX, maxX] = std::ranges::minmax(m_x);
        for (Point point = 0; point < m_blockByPoint.size(); ++point)
            m_layout.x[point] = m_x[m_blockByPoint[point]] - minX + kVertexWidth / 2 + kVertexSpacing;
        m_layout.width = maxX - minX + kVertexWidth + 2 * kVertexSpacing;
    }

private:
    bool canJoinUpperBlock(Point point) const
    {
        if (m_adjacency.upperNeighbours[point].size() != 1)
            return false;
        const Point upperPoint = m_adjacency.upperNeighbours[point].front().point;
        if (!m_layout.isVertex(point))
            return !m_layout.isVertex(upperPoint);
        return m_layout.isVertex(upperPoint) && m_adjacency.lowerNeighbours[upperPoint].size() == 1;
    }

    /// Blocks never cross, so the left-of relation is acyclic.
    void buildBlocks()
    {
        std::vector<std::uint32_t> indexInLayer(m_blockByPoint.size());
        for (std::size_t layer = 0; layer < m_layout.layers.size(); ++layer) {
            std::uint32_t minUpperIndex = 0;
            std::uint32_t nextIndex = 0;
            for (const Point point : m_layout.layers[layer]) {
                indexInLayer[point] = nextIndex++;
                const Point upperPoint =
                    canJoinUpperBlock(point) ? m_adjacency.upperNeighbours[point].front().point : point;
                if (upperPoint != point && indexInLayer[upperPoint] >= minUpperIndex) {
                    minUpperIndex = indexInLayer[upperPoint] + 1;
                    m_blockByPoint[point] = m_blockByPoint[upperPoint];
                } else {
                    m_blockByPoint[point] = m_blockCount++;
                    m_isBundle.push_back(!m_layout.isVertex(point));
                }
            }
        }
    }

    void buildConstraints()
    {
        const auto getHalfWidth = [&](Point point) {
            return m_layout.isVertex(point) ? kVertexWidth / 2 : -kVertexSpacing / 4;
        };
        std::vector<SeparationConstraint> constraints;
        constraints.reserve(m_blockByPoint.size());
        for (std::size_t layer = 0; layer < m_layout.layers.size(); ++layer) {
            const std::span<const Point> points = m_layout.layers[layer];
            for (std::size_t i = 1; i < points.size(); ++i) {
                const Point leftPoint = points[i - 1];
                const Point rightPoint = points[i];
                const float distance = getHalfWidth(leftPoint) + kVertexSpacing + getHalfWidth(rightPoint);
                const float margin =
                    m_layout.isVertex(leftPoint) == m_layout.isVertex(rightPoint) ? 0 : kInitialBundleMargin;
                constraints.push_back(
                    {m_blockByPoint[leftPoint], m_blockByPoint[rightPoint], distance, distance + margin});
            }
        }
        m_rightConstraints = {m_blockCount, constraints, &SeparationConstraint::leftBlock};
        m_leftConstraints = {m_blockCount, constraints, &SeparationConstraint::rightBlock};
    }

    std::vector<Block> sortBlocksLeftToRight() const
    {
        std::vector<Block> order;
        std::vector<std::size_t> inDegree(m_blockCount);
        for (Block block = 0; block < m_blockCount; ++block) {
            inDegree[block] = m_leftConstraints[block].size();
            if (inDegree[block] == 0)
                order.push_back(block);
        }
        for (std::size_t queueIndex = 0; queueIndex < order.size(); ++queueIndex) {
            for (const SeparationConstraint& constraint : m_rightConstraints[order[queueIndex]]) {
                if (--inDegree[constraint.rightBlock] == 0)
                    order.push_back(constraint.rightBlock);
            }
        }
        return order;
    }

    void centreBlocks()
    {
        const std::vector<Block> order = sortBlocksLeftToRight();
        std::vector<float> leftOffsets(m_blockCount);
        std::vector<float> rightOffsets(m_blockCount);
        for (const Block block : order) {
            for (const SeparationConstraint& constraint : m_leftConstraints[block])
                leftOffsets[block] =
                    std::max(leftOffsets[block], leftOffsets[constraint.leftBlock] + constraint.initialDistance);
        }
        m_x.resize(m_blockCount);
        for (const Block block : order | std::views::reverse) {
            for (const SeparationConstraint& constraint : m_rightConstraints[block])
                rightOffsets[block] =
                    std::max(rightOffsets[block], rightOffsets[constraint.rightBlock] + constraint.initialDistance);
            m_x[block] = (leftOffsets[block] - rightOffsets[block]) / 2;
        }
    }

    Buckets<AlignmentEdge> collectAlignmentEdges() const
    {
        std::vector<AlignmentEdge> alignmentEdges;
        alignmentEdges.reserve(2 * m_layout.segments.getItems().size());
        for (const Segment& segment : m_layout.segments.getItems()) {
            const Block upperBlock = m_blockByPoint[segment.upperPoint];
            const Block lowerBlock = m_blockByPoint[segment.lowerPoint];
            if (upperBlock == lowerBlock)
                continue;
            float weight = m_layout.isVertex(segment.upperPoint) && m_layout.isVertex(segment.lowerPoint) ? 4 : 1;
            if (segment.isLowPriority)
                weight /= 64;
            alignmentEdges.push_back({upperBlock, lowerBlock, weight});
            alignmentEdges.push_back({lowerBlock, upperBlock, weight});
        }
        return {m_blockCount, alignmentEdges, &AlignmentEdge::block};
    }

    /// Returns the x closest to `currentX` that minimizes the weighted length of `alignmentEdges`.
    float computeWeightedMedian(std::span<AlignmentEdge> alignmentEdges, float currentX) const
    {
        std::ranges::sort(alignmentEdges, {}, [&](const AlignmentEdge& edge) { return m_x[edge.adjacentBlock]; });
        float remainingWeight = 0;
        for (const AlignmentEdge& edge : alignmentEdges)
            remainingWeight += edge.weight / 2;
        for (std::size_t i = 0; i < alignmentEdges.size(); ++i) {
            remainingWeight -= alignmentEdges[i].weight;
            if (remainingWeight == 0 && i + 1 < alignmentEdges.size())
                return std::clamp(currentX, m_x[alignmentEdges[i].adjacentBlock],
                                  m_x[alignmentEdges[i + 1].adjacentBlock]);
            if (remainingWeight <= 0)
                return m_x[alignmentEdges[i].adjacentBlock];
        }
        return currentX;
    }

    void refineCoordinates()
    {
        Buckets<AlignmentEdge> alignmentEdges = collectAlignmentEdges();
        for (int sweep = 0; sweep < 2 * kRefinementRounds; ++sweep) {
            for (Block i = 0; i < m_blockCount; ++i) {
                const Block block = sweep % 2 == 0 ? i : m_blockCount - 1 - i;
                if (m_isBundle[block] && sweep < kRefinementRounds)
                    continue;
                float x = computeWeightedMedian(alignmentEdges[block], m_x[block]);
                for (const SeparationConstraint& constraint : m_leftConstraints[block])
                    x = std::max(x, m_x[constraint.leftBlock] + constraint.minDistance);
                for (const SeparationConstraint& constraint : m_rightConstraints[block])
                    x = std::min(x, m_x[constraint.rightBlock] - constraint.minDistance);
                m_x[block] = x;
            }
        }
    }

    Layout& m_layout;
    const Adjacency& m_adjacency;
    std::vector<Block> m_blockByPoint; // Indexed by Point.
    Block m_blockCount = 0;
    std::vector<bool> m_isBundle; // Indexed by Block.
    Buckets<SeparationConstraint> m_leftConstraints;
    Buckets<SeparationConstraint> m_rightConstraints;
    std::vector<float> m_x; // Indexed by Block.
};

} // namespace

void assignCoordinates(Layout& layout, const Adjacency& adjacency)
{
    CoordinateAssigner(layout, adjacency).run();
}

} // namespace placelens::layout
