#pragma once

#include "backends/runtime/interleaved_timing.h"

namespace placelens::ort {

/// Like timeInterleaved, but times a short run directly after another of the same model, as in deployment. After
/// another model's run, it would find cold caches and sleeping threads.
InterleavedTimes timeSteadyRuns(std::span<const std::function<void()>> runs, const RoundBudget& budget,
                                const ProgressCallback& progress);

} // namespace placelens::ort
