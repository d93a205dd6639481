#pragma once

#include "core/model/graph.h"

#include <string>
#include <vector>

namespace placelens {

struct EinsumEquation
{
    std::vector<std::string> inputTerms; // The labels of each input, with "..." for an ellipsis.
    std::string outputLabels;            // With a single '.' for an ellipsis.
};

/// Parses the `equation` attribute of `node`. Without "->", the output has the ellipsis, followed by the labels that
/// occur once, in ASCII order.
EinsumEquation parseEinsumEquation(const Node& node);

} // namespace placelens
