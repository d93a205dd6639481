#include "core/base/json.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

/// Runs `placelens` on PoCL with injected GPU driver faults. Each test has separate calibrations, tuned rows and kernel
/// validation results.
class DriverFaultTest : public testing::Test
{
protected:
    /// `faults` names faults that tests/opencl_faults defines.
    ProcessResult runWithFaults(const std::string& faults, std::vector<std::string> arguments) const
    {
        arguments.insert(arguments.begin(),
                         {std::string("LD_PRELOAD=") + OPENCL_FAULTS_LIBRARY,
                          std::string("OCL_ICD_VENDORS=") + OPENCL_VENDORS_DIRECTORY, "OPENCL_FAULTS=" + faults,
                          "XDG_DATA_HOME=" + m_dataDirectory, "XDG_CACHE_HOME=" + m_dataDirectory,
                          "POCL_CACHE_DIR=" + (getScratchDirectory() / "pocl").string(),
                          getExecutableDirectory() / "placelens"});
        return runPlacelens(arguments, "/usr/bin/env");
    }

    /// The report of a verified run with every op on the GPU, if there is one.
    Json runModel(const std::string& faults, std::vector<std::string> options = {}) const
    {
        options.insert(options.begin(),
                       {"run", model, "--policy", "qualifying", "--verify", "--repeat", "3", "--format", "json"});
        const ProcessResult result = runWithFaults(faults, options);
        EXPECT_EQ(result.exitCode, 0) << result.stderrText;
        return Json::parse(result.stdoutText);
    }

    static std::vector<std::string> getAssumptions(const Json& report) { return report.at("assumptions"); }
    static std::string getTileField(const Json& report, const char* key) { return report["ops"][0]["tile"].at(key); }

    const std::string model =
        writeModel("g (float[96,200] x) => (float[?,?] y) { p = MatMul(x, w)  y = Softmax(p) }", {{"w", {200, 150}}});

private:
    std::string m_dataDirectory = makeScratchPath("-home");
};

TEST_F(DriverFaultTest, EventsWithoutTimestampsAreTimedOnTheHost)
{
    // No launch takes less than 1 µs, so these bounds hold on a machine of any speed.
    for (const std::string fault : {"zero-timestamps", "constant-timestamps", "no-timestamps", "untimed-kernels"}) {
        SCOPED_TRACE(fault);
        const Json report = runModel(fault);
        for (const Json& row : report["ops"]) {
            EXPECT_EQ(row["device"], "gpu");
            EXPECT_GT(row["measured_us"], 1);
            EXPECT_GT(row["estimated_us"], 1);
        }
        EXPECT_GT(report["transfers"][0]["measured_us"], 0.1);
        if (fault != "untimed-kernels") {
            EXPECT_THAT(getAssumptions(report), Contains(HasSubstr("timed on the host")));
        }
    }
    EXPECT_THAT(getAssumptions(runModel("")), Not(Contains(HasSubstr("timed on the host"))));

    const ProcessResult tuneResult = runWithFaults("zero-timestamps", {"tune", model, "--budget", "1"});
    EXPECT_THAT(tuneResult.stdoutText, testing::ContainsRegex("They take [0-9.]+ (µs|ms|s) in a run"))
        << tuneResult.stderrText;
}

TEST_F(DriverFaultTest, WorkGroupsShrinkToTheKernelLimit)
{
    const Json report = runModel("group-limit-20");
    EXPECT_EQ(report["ops"][0]["kernel"], "opencl:gemm");
    EXPECT_EQ(report["ops"][1]["kernel"], "opencl:softmax");
    EXPECT_EQ(getTileField(report, "parameters"), "4x4 group=4x4 k=1 vector=1");
    EXPECT_THAT(getTileField(report, "fallback_reason"), AllOf(HasSubstr("64 work-items"), HasSubstr("is 20")));

    const ProcessResult placeResult =
        runWithFaults("group-limit-20", {"place", model, "--policy", "qualifying", "--format", "json"});
    EXPECT_EQ(Json::parse(placeResult.stdoutText)["ops"][0]["tile"], report["ops"][0]["tile"]);

    const ProcessResult tuneResult = runWithFaults("group-limit-20", {"tune", model, "--budget", "1"});
    EXPECT_THAT(tuneResult.stdoutText, AllOf(HasSubstr("Tuned 1 shape"), Not(HasSubstr("failed"))))
        << tuneResult.stderrText;
}

TEST_F(DriverFaultTest, HostTargetFallsBackToCpuIfContextCreationFails)
{
    const auto causeMatcher = AllOf(HasSubstr("refuses a context"), HasSubstr("CL_DEVICE_NOT_AVAILABLE"));
    const Json report = runModel("no-context");
    EXPECT_EQ(report["ops"][0]["device"], "cpu");
    EXPECT_THAT(getAssumptions(report), Contains(causeMatcher));
    EXPECT_THAT(runWithFaults("no-context", {"targets"}).stdoutText, causeMatcher);

    const ProcessResult runResult = runWithFaults("no-context", {"run", model, "--target", "opencl"});
    EXPECT_EQ(runResult.exitCode, 1);
    EXPECT_THAT(runResult.stderrText, causeMatcher);
}

TEST_F(DriverFaultTest, TileThatFailsAtLaunchFallsBackInThatProcessOnly)
{
    // The tile fails first without, and then with, a stored validation result.
    for (int iteration = 0; iteration < 2; ++iteration) {
        const Json report = runModel("launch-fails-above-64", {"--tuning", "NVIDIA_GPU"});
        EXPECT_EQ(report["ops"][0]["kernel"], "opencl:gemm");
        EXPECT_EQ(getTileField(report, "row"), "DEFAULT rule default-f32-3");
        EXPECT_THAT(getTileField(report, "fallback_reason"),
                    AllOf(HasSubstr("nvidia-f32-2"), HasSubstr("fails at launch"), HasSubstr("CL_OUT_OF_RESOURCES")));
        EXPECT_EQ(getTileField(runModel("", {"--tuning", "NVIDIA_GPU"}), "row"), "NVIDIA_GPU rule nvidia-f32-2");
    }
}

} // namespace
} // namespace placelens::test
