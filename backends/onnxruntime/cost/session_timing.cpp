#include "backends/onnxruntime/cost/session_timing.h"

#include "backends/runtime/interleaved_timing.h"

#include <algorithm>
#include <ranges>

namespace placelens::ort {

SessionTimes timeSession(ModelSession& session, OrtValues inputs, bool timesHostRun)
{
    using namespace std::chrono_literals;
    constexpr Microseconds kMinBatchTime = 3ms;
    constexpr double kMaxBatchSize = 200;
    constexpr RoundBudget kBudget{.minRoundCount = 3, .maxRoundCount = 9, .duration = 60ms};

    const Ort::IoBinding residentBinding = session.bindOnDevice(inputs, false);
    const Ort::IoBinding downloadBinding = session.bindOnDevice(inputs, true);
    std::size_t batchSize = 1;
    const auto runAndWait = [&] { session.run(downloadBinding); };
    const auto runBatch = [&] {
        for (std::size_t runIndex = 0; runIndex < batchSize; ++runIndex)
            session.run(residentBinding);
        runAndWait();
    };
    runBatch(); // Compiles shaders and allocates the outputs.
    const auto startTime = std::chrono::steady_clock::now();
    runAndWait();
    batchSize = static_cast<std::size_t>(
        std::clamp(kMinBatchTime / (std::chrono::steady_clock::now() - startTime), 1.0, kMaxBatchSize));

    std::vector<std::function<void()>> candidates{runBatch, runAndWait};
    if (timesHostRun) {
        candidates.emplace_back([&] { session.run(inputs); });
        candidates.back()();
    }
    const auto [samples, droppedRoundCount, isDisturbed] = timeInterleaved(candidates, kBudget, ignoreProgress);
    SessionTimes times{.downloadRun = summarizeSamples(samples[1]).median,
                       .hostRun = timesHostRun ? summarizeSamples(samples[2]).median : Microseconds(),
                       .isDisturbed = isDisturbed};
    const auto computeRunTime = [&](Microseconds batchTime) {
        return std::max(batchTime - times.downloadRun, Microseconds::zero()) / batchSize;
    };
    times.residentRun = summarizeSamples({std::from_range, samples[0] | std::views::transform(computeRunTime)});
    return times;
}

} // namespace placelens::ort
