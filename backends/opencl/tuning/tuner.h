#pragma once

#include "backends/opencl/tuning/tile_selection.h"
#include "core/base/progress.h"
#include "core/base/time.h"

#include <map>

namespace placelens::opencl {

struct TunedShape
{
    TunedRow row;
    int useCount = 1;
    Microseconds bestTime{};
    Microseconds defaultTime{};
};

/// Searches tiles for each shape in `useCounts`, prioritizing the shapes with the highest total time. Stops when
/// `timeBudget` is exhausted or no untried neighbour remains. Every tile is validated before it is timed.
/// `onImprovement` receives each improvement immediately, so an interrupted search keeps its results. The result
/// omits shapes that were not searched.
std::vector<TunedShape> tuneShapes(const std::map<GemmShape, int>& useCounts, const GpuSetup& setup,
                                   Microseconds timeBudget, const std::function<void(const TunedRow&)>& onImprovement,
                                   const ProgressCallback& progress);

} // namespace placelens::opencl
