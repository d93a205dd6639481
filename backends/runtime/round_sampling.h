#pragma once

#include "backends/runtime/interleaved_timing.h"
#include "backends/runtime/scheduler_monitor.h"

#include <functional>
#include <ranges>

namespace placelens {

/// The rounds of a measurement that are kept.
struct RoundSelection
{
    std::vector<std::size_t> roundIndices; // Ascending.
    std::size_t droppedRoundCount = 0;
    bool isDisturbed = false; // See InterleavedTimes::isDisturbed.

    /// `samples` has one entry per round that ran.
    std::vector<Microseconds> selectSamples(const std::vector<Microseconds>& samples) const
    {
        return roundIndices | std::views::transform([&](std::size_t roundIndex) { return samples[roundIndex]; }) |
               std::ranges::to<std::vector>();
    }
};

/// Calls `runRound` with consecutive indices as `budget` allows, and selects the rounds that other processes did not
/// delay. If too few remain, runs more rounds, for at most as long as the first ones took, within 50 ms to 2 s. Selects
/// between `budget.minRoundCount` and `budget.maxRoundCount` rounds.
RoundSelection sampleRounds(const std::function<void(std::size_t roundIndex)>& runRound, const RoundBudget& budget,
                            SchedulerMonitor& monitor, const ProgressCallback& progress);

} // namespace placelens
