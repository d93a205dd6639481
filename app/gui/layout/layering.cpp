#include "app/gui/layout/phases.h"

#include <algorithm>
#include <ranges>

namespace placelens::layout {
namespace {

/// A vertex with at most this many layers of slack moves up to its minimum layer, next to its siblings.
constexpr std::uint32_t kMaxHoistSlack = 12;

/// Kahn's algorithm. Each cycle is broken at the lowest-numbered vertex that is not yet queued.
std::vector<Point> computeTopologicalOrder(std::size_t vertexCount, std::span<const Edge> edges)
{
    const Buckets<Edge> outEdges(vertexCount, edges, &Edge::from);
    std::vector<std::uint32_t> inDegree(vertexCount);
    for (const Edge& edge : edges)
        ++inDegree[edge.to];

    std::vector<Point> order;
    std::vector<bool> isQueued(vertexCount);
    const auto enqueueVertex = [&](Point vertex) {
        isQueued[vertex] = true;
        order.push_back(vertex);
    };
    for (Point vertex = 0; vertex < vertexCount; ++vertex) {
        if (inDegree[vertex] == 0)
            enqueueVertex(vertex);
    }
    Point firstUnqueuedVertex = 0;
    for (std::size_t queueIndex = 0; queueIndex < vertexCount; ++queueIndex) {
        if (queueIndex == order.size()) {
            while (isQueued[firstUnqueuedVertex])
                ++firstUnqueuedVertex;
            enqueueVertex(firstUnqueuedVertex);
        }
        for (const Edge& edge : outEdges[order[queueIndex]]) {
            if (--inDegree[edge.to] == 0 && !isQueued[edge.to])
                enqueueVertex(edge.to);
        }
    }
    return order;
}

std::vector<Edge> orientEdges(std::span<const Point> order, std::span<const Edge> edges)
{
    std::vector<std::size_t> orderIndex(order.size());
    for (std::size_t i = 0; i < order.size(); ++i)
        orderIndex[order[i]] = i;
    std::vector<Edge> orientedEdges(edges.begin(), edges.end());
    for (Edge& edge : orientedEdges) {
        if (orderIndex[edge.from] > orderIndex[edge.to])
            std::swap(edge.from, edge.to);
    }
    return orientedEdges;
}

} // namespace

std::vector<std::uint32_t> assignLayers(std::size_t vertexCount, std::span<const Edge> edges)
{
    const std::vector<Point> order = computeTopologicalOrder(vertexCount, edges);
    const std::vector<Edge> orientedEdges = orientEdges(order, edges);
    const Buckets<Edge> inEdges(vertexCount, orientedEdges, &Edge::to);
    const Buckets<Edge> outEdges(vertexCount, orientedEdges, &Edge::from);

    std::vector<std::uint32_t> layerByVertex(vertexCount);
    const auto computeMinLayer = [&](Point vertex) {
        std::uint32_t minLayer = 0;
        for (const Edge& edge : inEdges[vertex])
            minLayer = std::max(minLayer, layerByVertex[edge.from] + 1);
        return minLayer;
    };
    for (const Point vertex : order)
        layerByVertex[vertex] = computeMinLayer(vertex);

    // Sinks keep their layer and all other vertices move down, so a side input is directly above its first consumer.
    for (const Point vertex : order | std::views::reverse) {
        if (outEdges[vertex].empty())
            continue;
        const Edge& shortestEdge =
            *std::ranges::min_element(outEdges[vertex], {}, [&](Edge edge) { return layerByVertex[edge.to]; });
        layerByVertex[vertex] = layerByVertex[shortestEdge.to] - 1;
    }
    for (const Point vertex : order) {
        if (!inEdges[vertex].empty() && layerByVertex[vertex] - computeMinLayer(vertex) <= kMaxHoistSlack)
            layerByVertex[vertex] = computeMinLayer(vertex);
    }
    return layerByVertex;
}

} // namespace placelens::layout
