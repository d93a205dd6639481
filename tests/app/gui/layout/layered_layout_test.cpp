#include "app/gui/layout/layered_layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

namespace placelens::layout {
namespace {

std::size_t countCrossings(const Layout& layout)
{
    std::size_t crossingCount = 0;
    for (std::size_t gap = 0; gap < layout.segments.size(); ++gap) {
        for (const Segment& a : layout.segments[gap]) {
            crossingCount += std::ranges::count_if(layout.segments[gap], [&](const Segment& b) {
                return layout.x[a.upperPoint] < layout.x[b.upperPoint] &&
                       layout.x[a.lowerPoint] > layout.x[b.lowerPoint];
            });
        }
    }
    return crossingCount;
}

void expectNoOverlap(const Layout& layout)
{
    const auto getHalfWidth = [&](Point point) { return layout.isVertex(point) ? kVertexWidth / 2 : 0; };
    EXPECT_EQ(layout.layers.getItems().size(), layout.layerByPoint.size());
    for (std::size_t layer = 0; layer < layout.layers.size(); ++layer) {
        float rightBound = 0;
        for (const Point point : layout.layers[layer]) {
            EXPECT_GT(layout.x[point] - getHalfWidth(point), rightBound);
            rightBound = layout.x[point] + getHalfWidth(point);
        }
        EXPECT_LT(rightBound, layout.width);
    }
}

/// Reconstructs the edges of `layout` by tracing each polyline from its last segment up to its source vertex.
std::set<Edge> traceDrawnEdges(const Layout& layout)
{
    std::map<Point, Point> upperNeighbors;
    for (const Segment& segment : layout.segments.getItems()) {
        EXPECT_EQ(layout.layerByPoint[segment.upperPoint] + 1, layout.layerByPoint[segment.lowerPoint]);
        upperNeighbors[segment.lowerPoint] = segment.upperPoint;
    }
    std::set<Edge> edges;
    for (const Segment& segment : layout.segments.getItems()) {
        Point source = segment.upperPoint;
        while (!layout.isVertex(source))
            source = upperNeighbors.at(source);
        if (layout.isVertex(segment.lowerPoint))
            edges.insert(segment.isReversed ? Edge{segment.lowerPoint, source} : Edge{source, segment.lowerPoint});
    }
    return edges;
}

std::set<Edge> generateRandomEdges(std::mt19937& generator, Point vertexCount, bool isAcyclic)
{
    std::vector<Point> ranks(vertexCount);
    std::ranges::iota(ranks, 0U);
    std::ranges::shuffle(ranks, generator);
    std::set<Edge> edges;
    for (auto remainingCount = generator() % (3UL * vertexCount); remainingCount > 0; --remainingCount) {
        const auto from = static_cast<Point>(generator() % vertexCount);
        const auto to = static_cast<Point>(generator() % vertexCount);
        if (isAcyclic ? ranks[from] < ranks[to] : from != to)
            edges.insert({from, to});
    }
    return edges;
}

TEST(LayeredLayoutTest, DrawsEveryEdgeOfRandomGraphsWithoutOverlap)
{
    std::mt19937 generator(7);
    for (int iteration = 0; iteration < 400; ++iteration) {
        const bool isAcyclic = iteration % 2 == 0;
        const auto vertexCount = static_cast<Point>(1 + generator() % 40);
        const std::set<Edge> edges = generateRandomEdges(generator, vertexCount, isAcyclic);
        const Layout layout = computeLayout(vertexCount, std::vector(edges.begin(), edges.end()));
        expectNoOverlap(layout);
        ASSERT_EQ(traceDrawnEdges(layout), edges) << "iteration " << iteration;
        ASSERT_FALSE(isAcyclic && std::ranges::any_of(layout.segments.getItems(), &Segment::isReversed))
            << "iteration " << iteration;
    }
}

TEST(LayeredLayoutTest, EmptyGraphHasNoLayers)
{
    EXPECT_EQ(computeLayout(0, {}).layers.size(), 0U);
}

TEST(LayeredLayoutTest, DrawsInTreesAndOutTreesWithoutCrossings)
{
    std::mt19937 generator(3);
    for (int iteration = 0; iteration < 40; ++iteration) {
        std::vector<Edge> edges;
        for (Point child = 1; child < 60; ++child) {
            const auto parent = static_cast<Point>(generator() % child);
            edges.push_back(iteration % 2 == 0 ? Edge{parent, child} : Edge{child, parent});
        }
        EXPECT_EQ(countCrossings(computeLayout(60, edges)), 0U) << "iteration " << iteration;
    }
}

TEST(LayeredLayoutTest, KeepsDeepResidualNetworkInOneColumn)
{
    std::vector<Edge> edges;
    for (Point forkVertex = 0; forkVertex < 300; forkVertex += 3)
        edges.append_range(std::array<Edge, 4>{{{forkVertex, forkVertex + 1},
                                                {forkVertex + 1, forkVertex + 2},
                                                {forkVertex + 2, forkVertex + 3},
                                                {forkVertex, forkVertex + 3}}});
    const Layout layout = computeLayout(301, edges);
    EXPECT_EQ(countCrossings(layout), 0U);
    const auto [minX, maxX] = std::ranges::minmax(std::span(layout.x).first(301));
    EXPECT_EQ(minX, maxX);
}

TEST(LayeredLayoutTest, BundlesSharedMaskEdgesIntoOneDimmedLine)
{
    constexpr Point kBlockCount = 2000;
    std::vector<Edge> edges;
    for (Point block = 1; block <= kBlockCount; ++block)
        edges.append_range(std::array<Edge, 2>{{{block, block + 1}, {0, block + 1}}});
    const Layout layout = computeLayout(kBlockCount + 2, edges);
    EXPECT_TRUE(layout.unroutedEdges.empty());
    EXPECT_LE(layout.layerByPoint.size(), 2 * layout.vertexCount);
    EXPECT_EQ(countCrossings(layout), 0U);
    EXPECT_EQ(std::ranges::count(layout.segments.getItems(), false, &Segment::isLowPriority), kBlockCount + 1);
}

TEST(LayeredLayoutTest, RoutesMaskEdgesOppositeSkipConnections)
{
    for (const bool isSkipEdgeFirst : {false, true}) {
        std::vector<Edge> edges;
        for (Point forkVertex = 1; forkVertex < 80; forkVertex += 4) {
            edges.append_range(std::array<Edge, 4>{{{forkVertex, forkVertex + 1},
                                                    {forkVertex + 1, forkVertex + 2},
                                                    {forkVertex + 2, forkVertex + 3},
                                                    {forkVertex + 3, forkVertex + 4}}});
            edges.insert(isSkipEdgeFirst ? edges.begin() : edges.end(), {forkVertex, forkVertex + 4});
            edges.push_back({0, forkVertex + 2});
        }
        EXPECT_EQ(countCrossings(computeLayout(82, edges)), 0U);
    }
}

TEST(LayeredLayoutTest, AssignsSideInputToLayerAboveItsConsumer)
{
    std::vector<Edge> edges{{50, 40}};
    for (Point vertex = 0; vertex < 49; ++vertex)
        edges.push_back({vertex, vertex + 1});
    const Layout layout = computeLayout(51, edges);
    EXPECT_EQ(layout.layerByPoint[50] + 1, layout.layerByPoint[40]);
}

TEST(LayeredLayoutTest, PointCountIsLinearForHighFanInSink)
{
    constexpr Point kLastVertex = 3000;
    std::vector<Edge> edges;
    for (Point vertex = 0; vertex + 1 < kLastVertex; ++vertex)
        edges.append_range(std::array<Edge, 2>{{{vertex, vertex + 1}, {vertex, kLastVertex}}});
    const Layout layout = computeLayout(kLastVertex + 1, edges);
    EXPECT_LT(layout.layerByPoint.size(), 20 * kLastVertex);
    EXPECT_EQ(traceDrawnEdges(layout).size() + layout.unroutedEdges.size(), edges.size());
}

} // namespace
} // namespace placelens::layout
