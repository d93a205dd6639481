#include "app/gui/layout/layered_layout.h"

#include "app/gui/layout/phases.h"

#include <algorithm>

namespace placelens::layout {
namespace {

constexpr std::uint32_t kLowPriorityMinLength = 24;
constexpr std::size_t kLowPriorityMinEdges = 4;

/// Edges that share their top vertex and are routed along a common path.
struct EdgeBundle
{
    Point root = 0;
    std::span<const EdgeId> edges;
    std::uint32_t length = 0; // In layers.
    bool isReversed = false;
};

class BundleRouter
{
public:
    BundleRouter(Layout& layout, std::span<const Edge> edges)
        : m_layout(layout)
        , m_edges(edges)
    {}

    std::vector<Segment> routeEdges()
    {
        std::vector<EdgeId> edgeIds(m_edges.size());
        std::ranges::iota(edgeIds, 0U);
        const Buckets<EdgeId> edgesByRoot(2 * m_layout.vertexCount, edgeIds, [&](EdgeId id) {
            return 2 * getUpperEndpoint(id) + (isEdgeReversed(id) ? 1 : 0);
        });
        std::vector<EdgeBundle> bundles;
        bundles.reserve(m_layout.vertexCount);
        for (std::size_t key = 0; key < edgesByRoot.size(); ++key) {
            if (!edgesByRoot[key].empty())
                bundles.push_back(makeBundle(edgesByRoot[key]));
        }
        // Keep the bend count linear in the vertex count.
        auto maxLength = static_cast<std::uint32_t>(m_layout.vertexCount);
        while (countBends(bundles, maxLength) > 20'000 + 8 * m_layout.vertexCount)
            maxLength /= 2;
        m_layout.layerByPoint.reserve(m_layout.vertexCount + countBends(bundles, maxLength));
        m_segments.reserve(m_edges.size() + countBends(bundles, maxLength));
        for (const EdgeBundle& bundle : bundles)
            routeBundle(bundle, maxLength);
        return std::move(m_segments);
    }

private:
    bool isEdgeReversed(EdgeId id) const
    {
        return m_layout.layerByPoint[m_edges[id].from] > m_layout.layerByPoint[m_edges[id].to];
    }
    Point getUpperEndpoint(EdgeId id) const { return isEdgeReversed(id) ? m_edges[id].to : m_edges[id].from; }
    Point getLowerEndpoint(EdgeId id) const { return isEdgeReversed(id) ? m_edges[id].from : m_edges[id].to; }
    std::uint32_t getEdgeLength(EdgeId id) const
    {
        return m_layout.layerByPoint[getLowerEndpoint(id)] - m_layout.layerByPoint[getUpperEndpoint(id)];
    }

    EdgeBundle makeBundle(std::span<const EdgeId> edges) const
    {
        EdgeBundle bundle{getUpperEndpoint(edges.front()), edges, 0, isEdgeReversed(edges.front())};
        for (const EdgeId id : edges)
            bundle.length = std::max(bundle.length, getEdgeLength(id));
        return bundle;
    }

    static std::size_t countBends(std::span<const EdgeBundle> bundles, std::uint32_t maxLength)
    {
        std::size_t bendCount = 0;
        for (const EdgeBundle& bundle : bundles)
            bendCount += std::min(bundle.length, maxLength) - 1;
        return bendCount;
    }

    void routeBundle(const EdgeBundle& bundle, std::uint32_t maxLength)
    {
        const bool isLowPriority =
            bundle.length >= kLowPriorityMinLength && bundle.edges.size() >= kLowPriorityMinEdges;
        const auto firstBend = static_cast<Point>(m_layout.layerByPoint.size());
        const auto getPointAtDepth = [&](std::uint32_t depth) {
            return depth == 0 ? bundle.root : firstBend + depth - 1;
        };
        std::uint32_t routedDepth = 0;
        for (const EdgeId id : bundle.edges) {
            const std::uint32_t length = getEdgeLength(id);
            if (length > maxLength) {
                m_layout.unroutedEdges.push_back(id);
                continue;
            }
            for (; routedDepth + 1 < length; ++routedDepth) {
                m_layout.layerByPoint.push_back(m_layout.layerByPoint[bundle.root] + routedDepth + 1);
                m_segments.push_back({getPointAtDepth(routedDepth), getPointAtDepth(routedDepth + 1), bundle.root,
                                      kNoEdge, bundle.isReversed, isLowPriority});
            }
            m_segments.push_back({getPointAtDepth(length - 1), getLowerEndpoint(id), bundle.root, id, bundle.isReversed,
                                  isLowPriority && length > 1});
        }
    }

    Layout& m_layout;
    std::span<const Edge> m_edges;
    std::vector<Segment> m_segments;
};

} // namespace

Layout computeLayout(std::size_t vertexCount, std::span<const Edge> edges)
{
    Layout layout;
    if (vertexCount == 0)
        return layout;
    layout.vertexCount = vertexCount;
    layout.layerByPoint = assignLayers(vertexCount, edges);
    const std::size_t layerCount = std::ranges::max(layout.layerByPoint) + 1;

    layout.segments = {layerCount, BundleRouter(layout, edges).routeEdges(),
                       [&](const Segment& segment) { return layout.layerByPoint[segment.upperPoint]; }};

    const auto groupNeighbours = [&](Point Segment::* keyEndpoint, Point Segment::* neighbourEndpoint) {
        return Buckets<Neighbour>(
            layout.layerByPoint.size(), layout.segments.getItems(), keyEndpoint, [&](const Segment& segment) {
                return Neighbour{segment.*neighbourEndpoint, segment.isLowPriority, segment.edge != kNoEdge};
            });
    };
    const Adjacency adjacency{groupNeighbours(&Segment::lowerPoint, &Segment::upperPoint),
                              groupNeighbours(&Segment::upperPoint, &Segment::lowerPoint)};
    orderLayers(layout, adjacency);
    assignCoordinates(layout, adjacency);
    return layout;
}

} // namespace placelens::layout
