#pragma once

#include "app/gui/layout/layered_layout.h"

// The phases of computeLayout(), in execution order.

namespace placelens::layout {

/// Returns the layer of each vertex. No edge connects vertices in the same layer, and only back edges point upward.
std::vector<std::uint32_t> assignLayers(std::size_t vertexCount, std::span<const Edge> edges);

/// The opposite endpoint of a segment. Bit-packed, because memory loads dominate the run time of a large layout.
struct Neighbour
{
    Point point : 30 = 0;
    bool isLowPriority : 1 = false;
    bool isLastSegment : 1 = false;
};

/// Each point's neighbours in the two adjacent layers.
struct Adjacency
{
    Buckets<Neighbour> upperNeighbours;
    Buckets<Neighbour> lowerNeighbours;
};

/// Computes Layout::layers, heuristically minimizing edge crossings.
void orderLayers(Layout& layout, const Adjacency& adjacency);

/// Computes Layout::x and Layout::width. Vertex chains and edge bundles are aligned vertically.
void assignCoordinates(Layout& layout, const Adjacency& adjacency);

} // namespace placelens::layout
