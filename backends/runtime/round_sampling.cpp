#include "backends/runtime/round_sampling.h"

#include <algorithm>

namespace placelens {
namespace {

using SamplingClock = std::chrono::steady_clock;

/// Short rounds share one reading of the scheduler's counters, which takes tens of microseconds.
constexpr std::chrono::milliseconds kMinBatchDuration(2);
constexpr Microseconds kMinRetryDuration = std::chrono::milliseconds(50);
constexpr Microseconds kMaxRetryDuration = std::chrono::seconds(2);

/// The maximum run-queue delay of an undisturbed round, as a fraction of its duration.
double computeDelayLimit(std::vector<double> delayFractions, bool hasExternalLoad)
{
    constexpr double kToleratedFraction = 0.05;
    if (hasExternalLoad)
        return kToleratedFraction;
    // The typical delay is then part of the workload: a driver's threads can outnumber the cores.
    const auto median = delayFractions.begin() + (std::ssize(delayFractions) - 1) / 2;
    std::ranges::nth_element(delayFractions, median);
    return kToleratedFraction + 2 * *median;
}

std::vector<std::size_t> findLeastDelayedRounds(const std::vector<double>& delayFractions, std::size_t roundCount)
{
    std::vector roundIndices(std::from_range, std::views::iota(0UZ, delayFractions.size()));
    std::ranges::stable_sort(roundIndices, {}, [&](std::size_t roundIndex) { return delayFractions[roundIndex]; });
    roundIndices.resize(roundCount);
    std::ranges::sort(roundIndices);
    return roundIndices;
}

} // namespace

RoundSelection sampleRounds(const std::function<void(std::size_t roundIndex)>& runRound, const RoundBudget& budget,
                            SchedulerMonitor& monitor, const ProgressCallback& progress)
{
    std::size_t roundCount = 0;
    std::vector<double> delayFractions; // By round.
    // `getCompletedFraction` is at least 1 when no further round is needed.
    const auto runBatch = [&](std::string_view stage, const auto& getCompletedFraction) {
        const auto batchStartTime = SamplingClock::now();
        do {
            progress(stage, std::min(getCompletedFraction(), 1.0));
            runRound(roundCount++);
        } while (getCompletedFraction() < 1 && SamplingClock::now() < batchStartTime + kMinBatchDuration);
        const Microseconds delay = monitor.takeRunQueueDelay();
        delayFractions.resize(roundCount, delay / (SamplingClock::now() - batchStartTime));
    };
    const auto startTime = SamplingClock::now();
    const auto getElapsedTime = [&] { return Microseconds(SamplingClock::now() - startTime); };
    const auto divideCounts = [](std::size_t count, std::size_t totalCount) {
        return static_cast<double>(count) / static_cast<double>(totalCount);
    };

    const std::size_t minRoundCount = std::max(budget.minRoundCount, 1UZ);
    const std::size_t maxRoundCount = std::max(budget.maxRoundCount, minRoundCount);
    const auto getBudgetFraction = [&] {
        return std::clamp(budget.duration > Microseconds() ? getElapsedTime() / budget.duration : 1.0,
                          divideCounts(roundCount, maxRoundCount), divideCounts(roundCount, minRoundCount));
    };
    while (getBudgetFraction() < 1)
        runBatch("Running", getBudgetFraction);

    const std::size_t plannedCount = roundCount;
    const std::size_t requiredCount = std::max(minRoundCount, plannedCount / 2);
    const double delayLimit = computeDelayLimit(delayFractions, monitor.hasExternalLoad());
    auto undisturbedCount = static_cast<std::size_t>(
        std::ranges::count_if(delayFractions, [&](double fraction) { return fraction <= delayLimit; }));
    const Microseconds deadline = getElapsedTime() + std::clamp(getElapsedTime(), kMinRetryDuration, kMaxRetryDuration);
    while (undisturbedCount < requiredCount && getElapsedTime() < deadline) {
        const std::size_t firstRoundIndex = roundCount;
        runBatch("Repeating disturbed runs",
                 [&] { return divideCounts(undisturbedCount + roundCount - firstRoundIndex, requiredCount); });
        undisturbedCount += delayFractions.back() <= delayLimit ? roundCount - firstRoundIndex : 0;
    }

    // The median of `minRoundCount` rounds is undisturbed if most of them are.
    const bool isDisturbed = 2 * undisturbedCount <= requiredCount;
    const std::size_t keptCount = isDisturbed ? plannedCount : std::max(undisturbedCount, minRoundCount);
    return {findLeastDelayedRounds(delayFractions, keptCount), roundCount - keptCount, isDisturbed};
}

} // namespace placelens
