#include "app/service/placement_file.h"
#include "app/service/provider_registry.h"
#include "core/base/json.h"
#include "core/report/conditions.h"
#include "tests/app/service/remote/remote_test.h"

#include <future>

namespace placelens::test {
namespace {

using testing::HasSubstr;

constexpr auto kOldProgramScript =
    R"(echo '{"type":"hello","protocol":"placelens-worker","protocol_version":1,"program_version":"0.0.1"}')";

TEST_F(RemoteTest, ListsTargetsDespiteLoginBanner)
{
    std::filesystem::create_directory(server.getDirectory() / "home/.ssh");
    writeFileAtomically(server.getDirectory() / "home/.ssh/rc", "printf 'Welcome\\nno newline'\n");

    const ProcessResult result = runOnHost({"targets", "--format", "json"});

    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    EXPECT_EQ(parseJson(result.stdoutText), parseJson(runPlacelens({"targets", "--format", "json"}).stdoutText));
    EXPECT_TRUE(waitForRemoteExit());
}

TEST_F(RemoteTest, MeasuresOnHostAndSavedFileNeedsNoConnection)
{
    const std::filesystem::path modelPath = writeReluModel();
    const std::filesystem::path placementPath = makeScratchPath(".json");
    const std::filesystem::path clientDataDirectory = makeScratchPath("");
    const ProcessResult placeResult =
        runPlacelens({"XDG_DATA_HOME=" + clientDataDirectory.string(), getExecutableDirectory() / "placelens", "place",
                      modelPath, "--target", "cpu", "--host", server.getDestination(), "-o", placementPath},
                     "/usr/bin/env");
    ASSERT_EQ(placeResult.exitCode, 0) << placeResult.stderrText;
    // Only the host was calibrated.
    EXPECT_FALSE(std::filesystem::exists(clientDataDirectory));
    EXPECT_FALSE(std::filesystem::is_empty(server.getDirectory() / "home/.local/share/placelens"));
    const auto calibrationId = findCondition(readPlacementFile(placementPath), condition::kCalibration);

    const ProcessResult runResult = runOnHost({"run", placementPath, "--repeat", "3", "-o", placementPath});
    ASSERT_EQ(runResult.exitCode, 0) << runResult.stderrText;
    const Report report = readPlacementFile(placementPath);
    EXPECT_EQ(report.timeKind, TimeKind::Measured);
    EXPECT_TRUE(std::filesystem::equivalent(report.request.model, modelPath));
    EXPECT_EQ(findCondition(report, condition::kHost), server.getDestination());
    EXPECT_EQ(findCondition(report, condition::kCalibration), calibrationId);
    EXPECT_NE(findCondition(report, condition::kMachine), std::nullopt);

    const std::string usedNotice = "that time is the estimate";
    for (const char* command : {"place", "run"})
        EXPECT_THAT(runOnHost({command, placementPath, "--from-measurements", "--format", "json"}).stdoutText,
                    HasSubstr(usedNotice))
            << command;
    EXPECT_THAT(runPlacelens({"place", placementPath, "--from-measurements", "--format", "json"}).stdoutText,
                HasSubstr("are not used"));
    Report disturbedReport = report;
    disturbedReport.isDisturbed = true;
    EXPECT_THAT(extractMeasurements(disturbedReport).notes, testing::Contains(HasSubstr("may be too long")));

    const std::filesystem::path localPlacementPath = makeScratchPath(".json");
    const std::string hostNotice = "was made on test-server, and is now planned for this machine";
    EXPECT_THAT(runPlacelens({"run", placementPath, "-o", localPlacementPath}).stderrText, HasSubstr(hostNotice));
    EXPECT_THAT(readPlacementFile(localPlacementPath).assumptions, testing::Contains(HasSubstr(hostNotice)));
    EXPECT_THAT(runPlacelens({"place", placementPath, "--pin", "index:0=cpu"}).stderrText, HasSubstr(hostNotice));
    EXPECT_THAT(runPlacelens({"compare", placementPath, modelPath, "--target", "cpu"}).stderrText,
                HasSubstr(hostNotice));
    EXPECT_THAT(runOnHost({"run", localPlacementPath, "--from-measurements", "--format", "json"}).stdoutText,
                HasSubstr("are not used"));

    // Part of this test, because another host would need another calibration.
    const ProcessResult compareResult =
        runOnHost({"compare", modelPath, writeModel("g (float[4] x) => (float[4] y) { y = Neg(x) }"), "--target", "cpu",
                   "--run", "--repeat", "6", "--format", "json"});
    ASSERT_EQ(compareResult.exitCode, 0) << compareResult.stderrText;
    const Json comparison = parseJson(compareResult.stdoutText);
    EXPECT_EQ(comparison["rounds"], 6);
    EXPECT_THAT(compareResult.stdoutText, HasSubstr("test-server: "));

    server.kill();
    EXPECT_EQ(parsePlacement(runOnHost({"place", placementPath, "--format", "json"}).stdoutText).timeKind,
              TimeKind::Measured);
    const ProcessResult openResult = runPlacelens({"place", placementPath, "--format", "json"});
    ASSERT_EQ(openResult.exitCode, 0) << openResult.stderrText;
    EXPECT_EQ(parsePlacement(openResult.stdoutText).timeKind, TimeKind::Measured);
    EXPECT_THAT(openResult.stderrText, testing::Not(HasSubstr(hostNotice)));
    const ProcessResult localResult = runPlacelens({"run", placementPath, "--format", "json"});
    ASSERT_EQ(localResult.exitCode, 0) << localResult.stderrText;
    EXPECT_EQ(findCondition(parsePlacement(localResult.stdoutText), condition::kHost), std::nullopt);
}

TEST_F(RemoteTest, RunsExternalRuntimeAndLeavesNoTemporaryDirectory)
{
    const ProcessResult result =
        runOnHost({"run", writeReluModel(), "--runtime", "onnxruntime", "--repeat", "3", "--format", "json"});

    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    const Report report = parsePlacement(result.stdoutText);
    EXPECT_EQ(report.timeKind, TimeKind::Measured);
    EXPECT_EQ(findCondition(report, condition::kRuntime), "onnxruntime");
    EXPECT_EQ(findCondition(report, condition::kHost), server.getDestination());
    ASSERT_TRUE(waitForRemoteExit());
    EXPECT_TRUE(std::filesystem::is_empty(getRemoteCache() / "tmp"));
}

TEST(HostOptionTest, EmptyOrMissingHostIsUsageError)
{
    EXPECT_EQ(runPlacelens({"targets", "--host", ""}).exitCode, 2);
    EXPECT_EQ(runPlacelens({"targets", "--copy-program"}).exitCode, 2);
}

TEST_F(RemoteTest, ConcurrentConnectionsShareHost)
{
    const worker::Job job = makeRunJob(writeReluModel(), server.getDestination());
    const auto executeJob = [&] { return worker::Connection().executeJob(job, ignoreProgress); };

    std::future<worker::Reply> otherReply = std::async(std::launch::async, executeJob);
    EXPECT_EQ(std::get<worker::RunReply>(executeJob()).report.request, job.request);
    EXPECT_EQ(std::get<worker::RunReply>(otherReply.get()).report.request, job.request);
}

TEST_F(RemoteTest, WorkerOutlivesThreadThatStartedIt)
{
    const worker::Job job = makeRunJob(writeReluModel(), server.getDestination());
    std::async(std::launch::async, [&] { connection.executeJob(job, ignoreProgress); }).get();

    EXPECT_NO_THROW(connection.executeJob(job, callAtStage("Connecting", [] { ADD_FAILURE() << "reconnected"; })));
}

TEST_F(RemoteTest, CopiesProgramOnlyWithConsent)
{
    writeRemoteScript("placelens", kOldProgramScript);
    const ProcessResult refusedResult = runOnHost({"targets"});
    EXPECT_EQ(refusedResult.exitCode, 1);
    EXPECT_THAT(refusedResult.stderrText, HasSubstr("(`--copy-program`)"));
    EXPECT_FALSE(std::filesystem::exists(getRemoteCache()));

    const ProcessResult copyResult = runOnHost({"targets", "--copy-program"});
    ASSERT_EQ(copyResult.exitCode, 0) << copyResult.stderrText;
    const ProcessResult runResult = runOnHost({"run", "sample:fraud-lstm", "--target", "z17", "--repeat", "1"});
    EXPECT_EQ(runResult.exitCode, 0) << runResult.stderrText;

    // This machine has the directories of the build's RPATH, so the loader must be told to ignore them.
    const std::filesystem::path copy = std::filesystem::directory_iterator(getRemoteCache() / "programs")->path();
    const ProcessResult isolatedResult = runPlacelens({"--inhibit-rpath", "", "--inhibit-cache", "--library-path",
                                                       copy / "lib/placelens/lib", "--list", copy / "bin/placelens"},
                                                      "/lib64/ld-linux-x86-64.so.2");
    EXPECT_EQ(isolatedResult.exitCode, 0) << isolatedResult.stderrText;
    EXPECT_THAT(isolatedResult.stdoutText, HasSubstr((copy / "lib/placelens/lib/libstdc++").string()));
}

TEST_F(RemoteTest, CancelledCopyLeavesNoProgram)
{
    const auto cancelCopy = [](std::string_view stage, double fraction) {
        if (stage.starts_with("Copying") && fraction > 0.1)
            throw CancelledError();
    };

    EXPECT_THROW(worker::installRemoteProgram(server.getDestination(), cancelCopy), CancelledError);
    ASSERT_TRUE(waitForRemoteExit());
    EXPECT_TRUE(std::filesystem::is_empty(getRemoteCache() / "programs"));
}

TEST_F(RemoteTest, RefusesToCopyProgramToOtherArchitecture)
{
    writeRemoteScript("placelens", kOldProgramScript);
    writeRemoteScript("uname", "echo Linux s390x");

    const ProcessResult result = runOnHost({"targets", "--copy-program"});

    EXPECT_EQ(result.exitCode, 1);
    EXPECT_THAT(result.stderrText, HasSubstr("test-server is a Linux s390x machine"));
    EXPECT_FALSE(std::filesystem::exists(getRemoteCache()));
}

} // namespace
} // namespace placelens::test
