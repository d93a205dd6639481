#include "backends/runtime/interleaved_timing.h"

#include "backends/runtime/round_sampling.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace placelens {

InterleavedTimes timeInterleaved(std::span<const std::function<void()>> candidates, const RoundBudget& budget,
                                 const ProgressCallback& progress)
{
    // Where the order changes, a candidate can follow itself and find its data cached, so most rounds keep the order.
    constexpr std::size_t kRoundsPerOrder = 4;
    std::vector<std::vector<Microseconds>> samples(candidates.size());
    const auto runRound = [&](std::size_t roundIndex) {
        for (std::size_t offset = 0; offset < candidates.size(); ++offset) {
            const std::size_t candidateIndex = (roundIndex / kRoundsPerOrder + offset) % candidates.size();
            const auto startTime = std::chrono::steady_clock::now();
            candidates[candidateIndex]();
            const Microseconds time = std::chrono::steady_clock::now() - startTime;
            samples[candidateIndex].push_back(time);
        }
    };
    SchedulerMonitor monitor;
    const RoundSelection selection = sampleRounds(runRound, budget, monitor, progress);
    for (std::vector<Microseconds>& candidateSamples : samples)
        candidateSamples = selection.selectSamples(candidateSamples);
    return {std::move(samples), selection.droppedRoundCount, selection.isDisturbed};
}

std::vector<std::string> describeDisturbance(std::size_t droppedRoundCount, bool isDisturbed)
{
    std::vector<std::string> assumptions;
    if (droppedRoundCount > 0)
        assumptions.push_back(
            fmt::format("The times omit {} that other processes delayed.", formatCount(droppedRoundCount, "sample")));
    if (isDisturbed)
        assumptions.emplace_back(kDisturbedRunNotice);
    return assumptions;
}

} // namespace placelens
