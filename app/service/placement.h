#pragma once

#include "core/report/report.h"

#include <memory>

namespace placelens {

class CompilerModel;
class Target;

/// A report and the graph that it describes. Both use the same NodeIds.
struct Placement
{
    std::shared_ptr<const Graph> graph;
    Report report;
    std::shared_ptr<const Target> target;
    std::shared_ptr<const CompilerModel> compiler; // See CostTable::compiler.
};

} // namespace placelens
