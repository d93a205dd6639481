#include "backends/runtime/ratio_timing.h"
#include "backends/runtime/round_sampling.h"
#include "core/base/files.h"
#include "tests/support/models.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sched.h>

#include <array>
#include <thread>

namespace placelens::test {
namespace {

using namespace std::chrono_literals;

/// Reports a delay of one hour for each round that the test selects.
class FakeSchedulerMonitor : public SchedulerMonitor
{
public:
    Microseconds takeRunQueueDelay() override { return std::exchange(delay, {}); }
    bool hasExternalLoad() const override { return isLoadExternal; }

    Microseconds delay{};
    bool isLoadExternal = true;
};

class RoundSamplingTest : public testing::Test
{
protected:
    /// Each round is long enough to be a batch of its own.
    RoundSelection sampleWithDelays(const RoundBudget& budget, const std::function<bool(std::size_t)>& isDelayed,
                                    Microseconds roundDuration = 2ms)
    {
        const auto runRound = [&](std::size_t roundIndex) {
            EXPECT_EQ(roundIndex, executedRoundCount++);
            std::this_thread::sleep_for(roundDuration);
            monitor.delay = isDelayed(roundIndex) ? Microseconds(1h) : Microseconds();
        };
        return sampleRounds(runRound, budget, monitor, ignoreProgress);
    }

    FakeSchedulerMonitor monitor;
    std::size_t executedRoundCount = 0;
};

TEST_F(RoundSamplingTest, DropsDelayedRounds)
{
    const RoundSelection selection =
        sampleWithDelays({2, 6, 1h}, [](std::size_t roundIndex) { return roundIndex == 1 || roundIndex == 4; });
    EXPECT_THAT(selection.roundIndices, testing::ElementsAre(0, 2, 3, 5));
    EXPECT_EQ(selection.droppedRoundCount, 2);
    EXPECT_FALSE(selection.isDisturbed);
}

TEST_F(RoundSamplingTest, RepeatsDelayedRoundToReachMinRoundCount)
{
    const RoundSelection selection = sampleWithDelays({3, 3}, [](std::size_t roundIndex) { return roundIndex == 1; });
    EXPECT_THAT(selection.roundIndices, testing::ElementsAre(0, 2, 3));
    EXPECT_EQ(selection.droppedRoundCount, 1);
    EXPECT_FALSE(selection.isDisturbed);
}

TEST_F(RoundSamplingTest, PersistentContentionEndsAsDisturbed)
{
    const RoundSelection selection = sampleWithDelays({3, 3}, [](std::size_t) { return true; });
    EXPECT_TRUE(selection.isDisturbed);
    EXPECT_EQ(selection.roundIndices.size(), 3);
    EXPECT_EQ(selection.droppedRoundCount, executedRoundCount - 3);
}

TEST_F(RoundSamplingTest, DelayWithoutExternalLoadIsNoDisturbance)
{
    monitor.isLoadExternal = false;
    const RoundSelection selection = sampleWithDelays({5, 5}, [](std::size_t) { return true; }, 20ms);
    EXPECT_FALSE(selection.isDisturbed);
    EXPECT_EQ(selection.roundIndices.size(), 5);
}

TEST(SchedulerMonitorTest, ReportsLargestDelayIncreaseOfAnyThread)
{
    const std::filesystem::path procDirectory = makeScratchPath("-proc");
    const auto writeDelay = [&](const char* threadId, int delayNanoseconds) {
        std::filesystem::create_directories(procDirectory / "self/task" / threadId);
        writeFileAtomically(procDirectory / "self/task" / threadId / "schedstat",
                            fmt::format("900000 {} 7\n", delayNanoseconds));
    };
    writeDelay("10", 50'000);
    writeDelay("11", 1'000);
    SchedulerMonitor monitor(procDirectory);
    writeDelay("10", 52'000);
    writeDelay("11", 4'000);
    EXPECT_EQ(monitor.takeRunQueueDelay(), 3us);
    std::filesystem::remove_all(procDirectory / "self/task/11");
    EXPECT_EQ(monitor.takeRunQueueDelay(), 0us);
    EXPECT_FALSE(monitor.hasExternalLoad()); // There is no file "stat".
}

TEST(SchedulerMonitorTest, CoreThatIsNeitherIdleNorOursHasExternalLoad)
{
    const std::filesystem::path procDirectory = makeScratchPath("-proc");
    std::filesystem::create_directory(procDirectory);
    const auto writeIdleTicks = [&, coreIndex = ::sched_getcpu()](int tickCount) {
        writeFileAtomically(procDirectory / "stat",
                            fmt::format("cpu  0 0 0 0 0 0 0\ncpu{} 5 0 5 {} 0 0 0\nintr 1\n", coreIndex, tickCount));
    };
    writeIdleTicks(100);
    const SchedulerMonitor monitor(procDirectory);
    std::this_thread::sleep_for(50ms);
    EXPECT_TRUE(monitor.hasExternalLoad());
    writeIdleTicks(1'000'000);
    EXPECT_FALSE(monitor.hasExternalLoad());
}

TEST(InterleavedTimingTest, RunsEachCandidateOncePerRoundInChangingOrder)
{
    std::string calls;
    const std::array<std::function<void()>, 2> candidates{[&] { calls += 'a'; },
                                                          [&] {
                                                              calls += 'b';
                                                              std::this_thread::sleep_for(1ms);
                                                          }};
    const InterleavedTimes times = timeInterleaved(candidates, {8, 8}, ignoreProgress);
    EXPECT_THAT(calls, testing::StartsWith("ababababbabababa"));
    EXPECT_EQ(calls.size(), 2 * (8 + times.droppedRoundCount));
    EXPECT_THAT(times.samples, testing::Each(testing::SizeIs(8)));
    EXPECT_THAT(times.samples[1], testing::Each(testing::Ge(1ms)));
}

TEST(RatioTimingTest, StopsOnceTheIntervalExcludesTheThreshold)
{
    const std::array<std::function<void()>, 2> candidates{[] {}, [] { std::this_thread::sleep_for(1ms); }};
    const InterleavedTimes times =
        timeUntilDecided(candidates, {.slowdownThreshold = 0.05, .budget = 1h}, [] { return true; }, ignoreProgress);
    EXPECT_GT(estimatePairedRatio(times.samples[0], times.samples[1]).lowerBound, 1.05);
    EXPECT_TRUE(times.isDisturbed);
}

TEST(RatioTimingTest, SlowdownMustExceedThresholdAndNoise)
{
    EXPECT_TRUE(isSlowdownAbove({1.15, 1.02, 1.3}, 0.05));
    EXPECT_FALSE(isSlowdownAbove({1.15, 0.98, 1.3}, 0.05));
    EXPECT_FALSE(isSlowdownAbove({1.04, 1.03, 1.06}, 0.05));
}

} // namespace
} // namespace placelens::test
