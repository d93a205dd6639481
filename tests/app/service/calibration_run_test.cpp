#include "app/service/placement_file.h"
#include "app/service/workspace.h"
#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/runtime/calibration_store.h"
#include "core/report/conditions.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"

#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

namespace placelens::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// Restricts the calling thread to one core, and keeps that core busy with other threads.
class BusyCore
{
public:
    BusyCore()
    {
        ::sched_getaffinity(0, sizeof(m_originalAffinity), &m_originalAffinity);
        cpu_set_t singleCoreMask{};
        CPU_SET(::sched_getcpu(), &singleCoreMask);
        ::sched_setaffinity(0, sizeof(singleCoreMask), &singleCoreMask);
        for (std::jthread& busyThread : m_busyThreads)
            busyThread = std::jthread([](const std::stop_token& token) {
                while (!token.stop_requested()) {
                }
            });
    }
    ~BusyCore() { ::sched_setaffinity(0, sizeof(m_originalAffinity), &m_originalAffinity); }
    BusyCore(const BusyCore&) = delete;
    BusyCore& operator=(const BusyCore&) = delete;

private:
    cpu_set_t m_originalAffinity{};
    std::array<std::jthread, 6> m_busyThreads;
};

class CalibrationRunTest : public testing::Test
{
protected:
    void TearDown() override { std::filesystem::remove_all(getUserDataDirectory() / "calibrations"); }

    static std::string runFullCalibration(const cpu::CalibrationLimits& limits)
    {
        const auto runBenchmark = [&](CalibrationEffort effort, const ProgressCallback& progress) {
            return cpu::calibrateCpu({.threadCount = 1}, effort, progress, limits);
        };
        return Calibrator(cpu::describeMachine({.threadCount = 1}), runBenchmark).recalibrate(ignoreProgress);
    }

    void storeSingleSample() const { store.save({true, {{{.op = "Relu", .sizes = {8}}, Microseconds(1)}}}); }

    Request request{
        .model = "sample:cnn", .target = "cpu", .providerOptions = {{"threads", 1}}, .run = {.repeatCount = 1}};
    CalibrationStore store{cpu::describeMachine({.threadCount = 1})};
};

TEST_F(CalibrationRunTest, FullCalibrationIsStoredAndReplacesTheQuickOne)
{
    storeSingleSample();
    // The first ten networks include every floating-point kind.
    const std::string summary =
        runFullCalibration({.maxNetworkCount = 10, .timeout = 1h, .isContended = [](int) { return false; }});

    const std::string file = summary.substr(summary.find("Stored in ") + 10);
    EXPECT_EQ(findSchemaViolations({file.substr(0, file.size() - 1)}), "");
    const Report report = Workspace().placeModel(request, ignoreProgress).report;
    EXPECT_THAT(findCondition(report, condition::kCalibration).value(), testing::StartsWith("full-"));
    EXPECT_THAT(report.assumptions, testing::Not(testing::Contains(HasSubstr("rough"))));
    EXPECT_EQ(report.total.unestimatedOpCount, 0);
    EXPECT_EQ(report.ops.front().estimate.value().source, EstimateSource::Calibrated);
    EXPECT_GT(report.ops.front().estimate->time, 0us);
}

TEST_F(CalibrationRunTest, BusyCoreFailsASingleThreadedCalibration)
{
    const BusyCore busyCore;
    EXPECT_THAT(captureErrorMessage([&] { runFullCalibration({.timeout = 300ms}); }),
                HasSubstr("contended for the cores"));
    std::vector<std::string> messages;
    EXPECT_TRUE(store.load(messages).value_or(Calibration()).isRough);
}

TEST_F(CalibrationRunTest, BusyCoreMarksARunAsDisturbed)
{
    storeSingleSample();
    request.model = writeModel("g (float[8] x) => (float[8] y) { y = Relu(x) }");
    Workspace workspace;
    workspace.placeModel(request, ignoreProgress);

    const BusyCore busyCore;
    const Report report = parsePlacement(formatPlacement(workspace.runModel(request, ignoreProgress).report));
    EXPECT_TRUE(report.isDisturbed);
    EXPECT_THAT(report.assumptions, testing::Contains(HasSubstr("disturbed")));
}

} // namespace
} // namespace placelens::test
