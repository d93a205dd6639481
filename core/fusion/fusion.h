#pragma once

#include "core/model/graph.h"

#include <string>
#include <vector>

namespace placelens {

/// Nodes that run as one kernel. Only the last step's outputs may have outside consumers or be graph outputs.
struct Fusion
{
    std::string pattern;       // A display name, for example "Conv + Add + Relu".
    std::vector<NodeId> nodes; // In execution order.
    NodeId anchor = 0;         // The dominant node, to which the report attributes the fusion's times.
    /// The fused computation, in execution order. A decomposed op is one synthesized step, such as a Gelu, that is not
    /// in the graph.
    std::vector<Node> steps;
};

} // namespace placelens
