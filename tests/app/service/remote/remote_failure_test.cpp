#include "app/service/remote/exit_messages.h"
#include "core/base/text.h"
#include "tests/app/service/remote/remote_test.h"
#include "tests/support/errors.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

void expectOneErrorLine(const ProcessResult& result, const testing::Matcher<std::string>& matcher)
{
    EXPECT_EQ(result.exitCode, 1);
    EXPECT_EQ(std::ranges::count(result.stderrText, '\n'), 1) << result.stderrText;
    EXPECT_THAT(result.stderrText, matcher);
}

TEST_F(RemoteTest, ReportsFailedLogin)
{
    writeFileAtomically(server.getDirectory() / "authorized_keys", "");

    expectOneErrorLine(runOnHost({"targets"}),
                       AllOf(HasSubstr("cannot log in to test-server"), HasSubstr("Permission denied (publickey)")));
}

TEST_F(RemoteTest, RefusesUnknownAndChangedHostKeys)
{
    const auto knownHostsPath = server.getDirectory() / "known_hosts";
    writeFileAtomically(knownHostsPath, "");
    expectOneErrorLine(runOnHost({"targets"}), HasSubstr("its host key is not known"));
    EXPECT_EQ(readFile(knownHostsPath), "");

    writeFileAtomically(knownHostsPath, "test-server " + readFile(server.getDirectory() / "client_key.pub"));
    expectOneErrorLine(runOnHost({"targets"}), HasSubstr("its host key has changed"));
}

TEST_F(RemoteTest, ReportsMissingSshProgram)
{
    ::setenv("PLACELENS_SSH", makeScratchPath("-ssh").c_str(), 1);

    expectOneErrorLine(runOnHost({"targets"}), HasSubstr("Install the OpenSSH client"));
}

TEST_F(RemoteTest, DestinationIsNeverOptionOrCommand)
{
    expectOneErrorLine(runPlacelens({"targets", "--host=-V"}), HasSubstr("'-V' is not an SSH destination"));

    // This replacement of ssh records its arguments.
    const auto argumentsPath = makeScratchPath(".txt");
    writeRemoteScript("record", R"(printf '%s\n' "$@" > )" + quoteForShell(argumentsPath.string()));
    ::setenv("PLACELENS_SSH", (server.getDirectory() / "bin/record").c_str(), 1);
    const std::string destination = R"(a b; echo $(echo c) `echo d` 'e' "f" *)";
    runPlacelens({"targets", "--host", destination});
    EXPECT_THAT(readFile(argumentsPath), testing::StartsWith("-T\n--\n" + destination + "\nexec sh -c '"));
    // csh and fish would interpret these characters within single quotes.
    EXPECT_THAT(readFile(argumentsPath), AllOf(Not(HasSubstr("\\")), Not(HasSubstr("!"))));
}

TEST_F(RemoteTest, KilledServerEndsRunAndWorker)
{
    const auto killServer = [&] {
        EXPECT_FALSE(server.listRemoteProcesses().empty());
        server.kill();
    };

    EXPECT_THAT(captureErrorMessage([&] { connection.executeJob(makeLongJob(), callAtStage("Running", killServer)); }),
                HasSubstr("the connection to test-server was lost"));
    EXPECT_TRUE(waitForRemoteExit());
}

TEST_F(RemoteTest, HalfOpenConnectionTimesOutOnBothSides)
{
    ::setenv("PLACELENS_SSH_TIMEOUT", "3", 1);
    const std::string message = captureErrorMessage(
        [&] { connection.executeJob(makeLongJob(), callAtStage("Running", [&] { server.suspend(); })); });
    ::unsetenv("PLACELENS_SSH_TIMEOUT");

    EXPECT_THAT(message, HasSubstr("has not responded for 3 s"));
    EXPECT_TRUE(waitForRemoteExit());
}

TEST_F(RemoteTest, CancelEndsWorkerAndNextJobReconnects)
{
    EXPECT_THROW(connection.executeJob(makeLongJob(), callAtStage("Running", [] { throw CancelledError(); })),
                 CancelledError);

    EXPECT_TRUE(waitForRemoteExit());
    EXPECT_NO_THROW(connection.executeJob(makeRunJob(writeReluModel(), server.getDestination()), ignoreProgress));
}

TEST_F(RemoteTest, KilledClientLeavesNoProcess)
{
    const auto logPath = makeScratchPath(".log");
    const ProcessResult result =
        runPlacelens({"-c",
                      R"("$0" run sample:encoder --target z17 --repeat 1000000 --host test-server --log-file "$1" &
                         until grep -qs 'Worker: Opened the model' "$1"; do kill -0 $! || exit; sleep 0.02; done
                         kill -KILL $!)",
                      getExecutableDirectory() / "placelens", logPath},
                     "/bin/sh");

    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    EXPECT_TRUE(waitForRemoteExit());
}

TEST_F(RemoteTest, CrashNamesSignalHostAndStage)
{
    const auto crashWorker = [&] {
        for (const pid_t pid : server.listRemoteProcesses()) {
            if (std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid)).filename() == "placelens")
                ::kill(pid, SIGSEGV);
        }
    };

    EXPECT_THAT(captureErrorMessage([&] { connection.executeJob(makeLongJob(), callAtStage("Running", crashWorker)); }),
                HasSubstr("The worker process crashed (signal 11) on test-server in the stage 'Running'"));
}

TEST(WorkerExitTest, MessageNamesRuntimeAndProviders)
{
    const Request request{.runtime = {.name = "runtime", .providers = {{"first"}, {"second"}}}};

    EXPECT_EQ(worker::describeWorkerExit(request, "Running", W_EXITCODE(3, 0), "out of\nmemory\n"),
              "The worker process exited (status 3) in the stage 'Running', with the runtime runtime and the "
              "providers first, second. out of memory");
}

} // namespace
} // namespace placelens::test
