#pragma once

#include "app/gui/layout/buckets.h"

#include <compare>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

// Top-to-bottom Sugiyama layout of a directed graph, in near-linear time. All outgoing edges of a vertex form one edge
// bundle, so a mask consumed by every block is drawn as a single vertical line.

namespace placelens::layout {

/// A vertex if less than Layout::vertexCount; otherwise a bend (dummy vertex) where an edge bundle crosses a layer.
using Point = std::uint32_t;
using EdgeId = std::uint32_t;
inline constexpr EdgeId kNoEdge = std::numeric_limits<EdgeId>::max();

inline constexpr float kVertexWidth = 176;
inline constexpr float kVertexHeight = 38;
inline constexpr float kLayerPitch = 66;

struct Edge
{
    Point from = 0;
    Point to = 0;

    auto operator<=>(const Edge&) const = default;
};

/// A line between points in two adjacent layers.
struct Segment
{
    Point upperPoint = 0;
    Point lowerPoint = 0;
    Point root = 0;             // The top vertex of the segment's edge bundle.
    EdgeId edge = kNoEdge;      // Set on the lowest segment of an edge.
    bool isReversed = false;    // Part of a back edge, directed from `lowerPoint` to `root`.
    bool isLowPriority = false; // In a long bundle with high fan-out, which must not distort the layout.
};

struct Layout
{
    std::size_t vertexCount = 0;
    std::vector<std::uint32_t> layerByPoint; // Indexed by Point.
    std::vector<float> x;                    // Centre coordinate, indexed by Point.
    Buckets<Point> layers;                   // The points of each layer, from left to right.
    Buckets<Segment> segments;               // Keyed by the layer of Segment::upperPoint.
    /// The longest edges, omitted when the graph has so many long edges that they would obscure the drawing.
    std::vector<EdgeId> unroutedEdges;
    float width = 0;

    bool isVertex(Point point) const { return point < vertexCount; }
    float getY(Point point) const { return static_cast<float>(layerByPoint[point]) * kLayerPitch + kLayerPitch / 2; }
    float getHeight() const { return static_cast<float>(layers.size()) * kLayerPitch; }
};

/// `edges` must contain no duplicates or self-loops. Each cycle is broken at its lowest-numbered vertex.
Layout computeLayout(std::size_t vertexCount, std::span<const Edge> edges);

} // namespace placelens::layout
