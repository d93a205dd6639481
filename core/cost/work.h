#pragma once

#include "core/model/graph.h"

#include <optional>
#include <span>

namespace placelens {

/// A device-independent lower bound on the FLOPs and memory traffic of a sequence of ops.
struct Work
{
    double flops = 0;
    double activationBytes = 0; // Read and written.
    double weightBytes = 0;

    double getTotalBytes() const { return activationBytes + weightBytes; }
};

/// Treats `steps` as one kernel, so intermediate values add no memory traffic. Empty if an op or a shape is unknown.
std::optional<Work> computeWork(const Graph& graph, std::span<const Node> steps);

/// Whether the reference backend runs `node` on all threads rather than on one.
bool isComputeIntensive(const Graph& graph, const Node& node);

} // namespace placelens
