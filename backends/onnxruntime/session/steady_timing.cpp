#include "backends/onnxruntime/session/steady_timing.h"

#include <utility>

namespace placelens::ort {

InterleavedTimes timeSteadyRuns(std::span<const std::function<void()>> runs, const RoundBudget& budget,
                                const ProgressCallback& progress)
{
    constexpr std::chrono::milliseconds kMaxShortRunTime(50);
    if (runs.size() == 1)
        return timeInterleaved(runs, budget, progress);

    std::vector<std::function<void()>> candidates;
    std::vector<std::size_t> timedIndices;
    for (const std::function<void()>& run : runs) {
        const auto startTime = std::chrono::steady_clock::now();
        run();
        candidates.insert(candidates.end(), std::chrono::steady_clock::now() - startTime < kMaxShortRunTime ? 2 : 1,
                          run);
        timedIndices.push_back(candidates.size() - 1);
    }
    InterleavedTimes times = timeInterleaved(candidates, budget, progress);
    std::vector<std::vector<Microseconds>> allSamples = std::exchange(times.samples, {});
    for (const std::size_t index : timedIndices)
        times.samples.push_back(std::move(allSamples[index]));
    return times;
}

} // namespace placelens::ort
