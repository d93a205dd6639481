#include "backends/runtime/ratio_timing.h"

#include <algorithm>
#include <ranges>

namespace placelens {
namespace {

constexpr Microseconds kWarmUpDuration = std::chrono::milliseconds(100);
constexpr Microseconds kFirstBatchDuration = std::chrono::milliseconds(500);
constexpr std::size_t kMaxBatchRoundCount = 100'000;
/// An interval from fewer rounds is not trusted to end the sampling, because consecutive rounds are correlated.
constexpr std::size_t kMinDecidingRoundCount = 20;

bool areRatiosDecided(const InterleavedTimes& times, std::optional<double> slowdownThreshold)
{
    const auto isDecided = [&](const std::vector<Microseconds>& samples) {
        const auto [ratio, lowerBound, upperBound] = estimatePairedRatio(times.samples.front(), samples);
        return slowdownThreshold ? lowerBound > 1 + *slowdownThreshold || upperBound < 1 + *slowdownThreshold
                                 : upperBound - lowerBound < 0.02 * ratio;
    };
    return times.samples.front().size() >= kMinDecidingRoundCount &&
           std::ranges::all_of(times.samples | std::views::drop(1), isDecided);
}

} // namespace

InterleavedTimes timeUntilDecided(std::span<const std::function<void()>> candidates, const RatioSampling& sampling,
                                  const std::function<bool()>& probeContention, const ProgressCallback& progress)
{
    auto startTime = std::chrono::steady_clock::now();
    const auto getElapsedTime = [&] { return Microseconds(std::chrono::steady_clock::now() - startTime); };
    InterleavedTimes times{.samples = std::vector<std::vector<Microseconds>>(candidates.size()),
                           .isDisturbed = probeContention()};
    for (bool isFirstRound = true; isFirstRound || getElapsedTime() < kWarmUpDuration; isFirstRound = false) {
        for (const std::function<void()>& runCandidate : candidates) {
            progress("Warming up", 0);
            runCandidate();
        }
    }
    if (sampling.roundCount > 0) {
        InterleavedTimes batch = timeInterleaved(candidates, {sampling.roundCount, sampling.roundCount}, progress);
        batch.isDisturbed |= times.isDisturbed;
        return batch;
    }

    startTime = std::chrono::steady_clock::now();
    const auto reportProgress = [&](std::string_view /*stage*/, double /*fraction*/) {
        progress("Comparing", std::min(getElapsedTime() / sampling.budget, 1.0));
    };
    // The batches double in duration, because each check of the interval is a chance of a wrong decision.
    for (RoundBudget budget{kMinPairCount, kMaxBatchRoundCount};; budget.minRoundCount = 1) {
        budget.duration =
            std::min<Microseconds>(std::max(getElapsedTime(), kFirstBatchDuration), sampling.budget - getElapsedTime());
        const InterleavedTimes batch = timeInterleaved(candidates, budget, reportProgress);
        for (auto&& [samples, batchSamples] : std::views::zip(times.samples, batch.samples))
            samples.append_range(batchSamples);
        times.droppedRoundCount += batch.droppedRoundCount;
        times.isDisturbed |= batch.isDisturbed;
        if (getElapsedTime() >= sampling.budget || areRatiosDecided(times, sampling.slowdownThreshold))
            return times;
        if (batch.isDisturbed)
            probeContention();
    }
}

} // namespace placelens
