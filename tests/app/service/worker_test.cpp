#include "app/service/worker.h"
#include "app/service/worker_client.h"
#include "app/service/worker_protocol.h"
#include "core/base/file_descriptor.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

worker::Job makeEncoderRunJob(int repeatCount = 1)
{
    return {worker::Task::Run,
            {.model = "sample:encoder",
             .target = "z17",
             .dims = {{"batch", 1}, {"seq", 4}},
             .run = {.repeatCount = repeatCount}}};
}

std::string encodeModifiedJob(worker::JobId jobId, const Json& overrides)
{
    Json message = Json::parse(worker::encodeJob(jobId, makeEncoderRunJob()));
    message.update(overrides);
    return message.dump() + '\n';
}

/// Serves `jobLines` in this process, and returns the final replies.
std::vector<std::string> collectFinalReplies(const std::string& jobLines)
{
    std::istringstream jobStream(jobLines);
    std::vector<std::string> replyLines;
    worker::serveJobs(jobStream, [&](std::string_view line) {
        if (const Json type = parseJson(line).at("type"); type != "hello" && type != "progress")
            replyLines.emplace_back(line);
    });
    return replyLines;
}

void expectErrorReply(const std::string& line, const Json& expectedJobId,
                      const testing::Matcher<std::string>& messageMatcher)
{
    const Json reply = parseJson(line);
    ASSERT_EQ(reply.at("type"), "error");
    EXPECT_EQ(reply.at("id"), expectedJobId);
    EXPECT_THAT(reply.at("message").get<std::string>(), messageMatcher);
}

/// Runs the bash `script`, in which `run_worker` starts `placelens worker` and $1 is a file that contains `jobLines`.
/// The exit code is 137 if the worker does not exit by itself.
ProcessResult runWorkerScript(const std::string& script, const std::string& jobLines = "")
{
    const auto jobFile = makeScratchPath(".jsonl");
    writeFileAtomically(jobFile, jobLines);
    return runPlacelens({"-c", R"(set -o pipefail; run_worker() { timeout -s KILL 120 "$0" worker; }; )" + script,
                         getExecutableDirectory() / "placelens", jobFile},
                        "/bin/bash");
}

TEST(WorkerTest, FirstLineIsHello)
{
    const ProcessResult result = runWorkerScript("run_worker < /dev/null");

    EXPECT_EQ(result.exitCode, 0) << result.stderrText;
    EXPECT_EQ(Json::parse(result.stdoutText), (Json{{"type", "hello"},
                                                    {"protocol", "placelens-worker"},
                                                    {"protocol_version", worker::kProtocolVersion},
                                                    {"program_version", PLACELENS_VERSION}}));
}

TEST(WorkerTest, SubprocessFinishesJobAfterBannerAndEndOfInput)
{
    worker::Client client;
    const worker::Job job = makeEncoderRunJob();
    const ProcessResult result = runWorkerScript(R"(echo Welcome; cat "$1" | run_worker)", client.startJob(job));
    ASSERT_EQ(result.exitCode, 0) << result.stderrText;

    const std::vector<std::string> replyLines = client.receiveBytes(result.stdoutText);
    ASSERT_GT(replyLines.size(), 1);
    EXPECT_TRUE(std::holds_alternative<worker::ProgressReply>(worker::decodeReply(replyLines.front())));
    const worker::Reply reply = worker::decodeReply(replyLines.back());
    ASSERT_TRUE(std::holds_alternative<worker::RunReply>(reply)) << replyLines.back();
    EXPECT_EQ(std::get<worker::RunReply>(reply).report.request, job.request);
    EXPECT_EQ(std::get<worker::RunReply>(reply).report.timeKind, TimeKind::Emulated);
}

TEST(WorkerTest, ReportsMalformedAndFailedJobsAndExecutesNextJob)
{
    const std::vector<std::string> replyLines = collectFinalReplies(
        "{truncated\n[]\n" + encodeModifiedJob(1, {{"id", nullptr}}) + encodeModifiedJob(2, {{"type", "other"}}) +
        encodeModifiedJob(3, {{"task", "compile"}}) + worker::encodeJob(4, {.request = {.model = "missing\xe9.onnx"}}) +
        worker::encodeJob(5, makeEncoderRunJob()));

    ASSERT_EQ(replyLines.size(), 7);
    expectErrorReply(replyLines[0], nullptr, HasSubstr("not valid JSON"));
    expectErrorReply(replyLines[1], nullptr, HasSubstr(R"("type" is missing)"));
    expectErrorReply(replyLines[2], nullptr, HasSubstr(R"("id" is missing)"));
    expectErrorReply(replyLines[3], 2, HasSubstr(R"("type" is "other")"));
    expectErrorReply(replyLines[4], 3, HasSubstr(R"("task" is "compile")"));
    expectErrorReply(replyLines[5], 4, HasSubstr("missing\xe9.onnx"));
    EXPECT_EQ(parseJson(replyLines[6]).at("id"), 5);
    EXPECT_EQ(std::get<worker::RunReply>(worker::decodeReply(replyLines[6])).report.request,
              makeEncoderRunJob().request);
}

TEST(WorkerTest, ReportsBothVersionsIfClientProtocolDiffers)
{
    const std::vector<std::string> replyLines = collectFinalReplies(
        encodeModifiedJob(1, {{"protocol_version", 999}, {"program_version", "9.8.7"}, {"task", "compile"}}));

    ASSERT_EQ(replyLines.size(), 1);
    expectErrorReply(replyLines[0], 1,
                     AllOf(HasSubstr("client uses protocol version 999 (PlaceLens 9.8.7)"),
                           HasSubstr(fmt::format("worker uses protocol version {} (PlaceLens {})",
                                                 worker::kProtocolVersion, PLACELENS_VERSION))));
}

TEST(WorkerTest, AbandonsRunningJobWhenReplyStreamCloses)
{
    const ProcessResult result = runWorkerScript(R"(run_worker < "$1" | grep -m 1 '"stage":"Running"')",
                                                 worker::encodeJob(1, makeEncoderRunJob(1'000'000)));

    EXPECT_THAT(result.stdoutText, HasSubstr("Running"));
    EXPECT_EQ(result.exitCode, 1) << result.stderrText;
}

TEST(WorkerTest, BlockedWorkerExitsWhenReplyStreamCloses)
{
    // A FIFO that is open for reading and writing never reaches end of file, so the worker blocks and writes nothing.
    const ProcessResult result = runWorkerScript(R"(mkfifo "$1.fifo" && run_worker <> "$1.fifo" | head -n 1)");

    EXPECT_THAT(result.stdoutText, HasSubstr("hello"));
    EXPECT_EQ(result.exitCode, 1) << result.stderrText;
}

[[noreturn]] void printBetweenReplies(const std::filesystem::path& stdoutPath)
{
    const FileDescriptor stdoutFile(stdoutPath, O_WRONLY | O_CREAT);
    ::dup2(stdoutFile.getFd(), STDOUT_FILENO);
    const worker::LineWriter writeLine = worker::acquireReplyStream();
    writeLine("first\n");
    std::puts("driver output");
    std::fflush(stdout);
    writeLine("second\n");
    std::_Exit(EXIT_SUCCESS);
}

TEST(WorkerTest, RedirectsOtherOutputToStandardError)
{
    const auto stdoutPath = makeScratchPath(".out");

    EXPECT_EXIT(printBetweenReplies(stdoutPath), testing::ExitedWithCode(0), "driver output");
    EXPECT_EQ(readFile(stdoutPath), "first\nsecond\n");
}

} // namespace
} // namespace placelens::test
