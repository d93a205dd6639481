#include "app/service/worker_client.h"
#include "core/base/json.h"
#include "tests/support/errors.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

worker::JobId startSampleJob(worker::Client& client)
{
    return Json::parse(client.startJob({.request = {.model = "sample:cnn"}})).at("id").get<worker::JobId>();
}

std::string formatErrorLine(const Json& jobId)
{
    return Json{{"type", "error"}, {"id", jobId}, {"message", "failed"}}.dump();
}

std::string formatProgressLine(worker::JobId jobId)
{
    return Json{{"type", "progress"}, {"id", jobId}, {"stage", "Running"}, {"fraction", 0.5}}.dump();
}

TEST(WorkerProtocolTest, JobRoundTripsWithTaskNameAndNonUtf8Bytes)
{
    Request request{.model = "/models/caf\xe9\n.onnx", .target = "z17", .pins = {{"node\xff", Device::Cpu}}};
    request.run.outputDirectory = "/outputs/\xfe";
    for (const auto& [task, expectedName] :
         {std::pair(worker::Task::Run, "run"), std::pair(worker::Task::Calibrate, "calibrate"),
          std::pair(worker::Task::QuickCalibrate, "quick_calibrate"), std::pair(worker::Task::Tune, "tune")}) {
        const std::string line = worker::encodeJob(7, {task, request});
        EXPECT_EQ(line.find('\n'), line.size() - 1);

        const Json message = parseJson(line);
        EXPECT_EQ(message.at("task"), expectedName);
        EXPECT_EQ(worker::findJobId(message), 7U);
        EXPECT_EQ(worker::decodeJob(message).task, task);
        EXPECT_EQ(worker::decodeJob(message).request, request);
    }
}

TEST(WorkerProtocolTest, RepliesRoundTripWithNonUtf8Bytes)
{
    const std::string text = "caf\xe9\n,\"report\":{}";
    const auto encodeAndDecode = [](const worker::Reply& reply) {
        const std::string line = worker::encodeReply(1, reply);
        EXPECT_EQ(line.find('\n'), line.size() - 1);
        return worker::decodeReply(line);
    };

    const auto progress = std::get<worker::ProgressReply>(encodeAndDecode(worker::ProgressReply{text, 0.25}));
    EXPECT_EQ(progress.stage, text);
    EXPECT_EQ(progress.fraction, 0.25);
    EXPECT_EQ(std::get<worker::CalibrationReply>(encodeAndDecode(worker::CalibrationReply{text})).summary, text);
    EXPECT_EQ(std::get<worker::ErrorReply>(encodeAndDecode(worker::ErrorReply{text})).message, text);
}

TEST(WorkerProtocolTest, DataLineRoundTripsEveryByte)
{
    std::string bytes;
    for (int index = 0; index < 3 * 256; ++index)
        bytes += static_cast<char>(index / 3);
    std::string line = worker::encodeDataLine(bytes);
    ASSERT_EQ(line.find('\n'), line.size() - 1);
    line.pop_back();

    EXPECT_TRUE(worker::isDataLine(line));
    EXPECT_EQ(worker::decodeDataLine(line), bytes);
}

TEST(WorkerProtocolTest, DecodingHeaderDoesNotParseReport)
{
    const std::string line = R"({"type":"report","id":3,"report":not JSON})";

    EXPECT_EQ(worker::decodeReplyHeader(line).jobId, 3U);
    EXPECT_TRUE(worker::decodeReplyHeader(line).isFinal);
    EXPECT_THAT(std::get<worker::ErrorReply>(worker::decodeReply(line)).message, HasSubstr("not valid JSON"));
}

TEST(WorkerClientTest, IgnoresOutputBeforeHelloAtAnyChunkSize)
{
    for (const std::size_t chunkSize : {1UZ, 7UZ, 4096UZ}) {
        worker::Client client;
        const worker::JobId jobId = startSampleJob(client);
        const std::string output = "Welcome \xff\n\n" + formatErrorLine(jobId) +
                                   "\nno newline: " + worker::encodeHello() + formatProgressLine(jobId) + '\n';

        std::vector<std::string> replyLines;
        for (std::size_t offset = 0; offset < output.size(); offset += chunkSize)
            replyLines.append_range(client.receiveBytes(output.substr(offset, chunkSize)));
        EXPECT_THAT(replyLines, ElementsAre(formatProgressLine(jobId))) << chunkSize;
    }
}

TEST(WorkerClientTest, ReportsBothVersionsIfWorkerProtocolDiffers)
{
    const std::string hello =
        R"({"type":"hello","protocol":"placelens-worker","protocol_version":999,"program_version":"9.8.7"})";

    EXPECT_THAT(captureErrorMessage([&] { std::ignore = worker::Client().receiveBytes(hello + '\n'); }),
                AllOf(HasSubstr(fmt::format("client uses protocol version {} (PlaceLens {})", worker::kProtocolVersion,
                                            PLACELENS_VERSION)),
                      HasSubstr("worker uses protocol version 999 (PlaceLens 9.8.7)")));
}

TEST(WorkerClientTest, AcceptsOtherProgramVersionWithEqualProtocol)
{
    Json hello = Json::parse(worker::encodeHello());
    hello["program_version"] = "9.8.7";

    EXPECT_TRUE(worker::acceptHello(hello.dump()));
}

TEST(WorkerClientTest, ReportsMismatchIfWorkerPredatesHello)
{
    const std::string output = "{\"failed\":\"invalid task\"}\n";

    EXPECT_THAT(captureErrorMessage([&] { std::ignore = worker::Client().receiveBytes(output); }),
                HasSubstr("worker uses protocol version 0"));
}

TEST(WorkerClientTest, DropsRepliesOfOtherJobsAndAfterFinalReply)
{
    worker::Client client;
    const worker::JobId previousJobId = startSampleJob(client);
    const worker::JobId jobId = startSampleJob(client);

    EXPECT_THAT(client.receiveBytes(worker::encodeHello() + formatErrorLine(previousJobId) + '\n'), IsEmpty());
    EXPECT_THAT(client.receiveBytes(formatProgressLine(jobId) + '\n' + formatErrorLine(jobId) + '\n'),
                ElementsAre(formatProgressLine(jobId), formatErrorLine(jobId)));
    EXPECT_THAT(client.receiveBytes(formatProgressLine(jobId) + '\n'), IsEmpty());
}

TEST(WorkerClientTest, AttributesErrorWithoutIdToCurrentJob)
{
    worker::Client client;
    startSampleJob(client);

    EXPECT_THAT(client.receiveBytes(worker::encodeHello() + formatErrorLine(nullptr) + '\n'),
                ElementsAre(formatErrorLine(nullptr)));
}

TEST(WorkerClientTest, IgnoresHeartbeats)
{
    worker::Client client;
    const worker::JobId jobId = startSampleJob(client);

    EXPECT_THAT(client.receiveBytes(worker::encodeHello() + "\n\n" + formatErrorLine(jobId) + "\n\n"),
                ElementsAre(formatErrorLine(jobId)));
}

TEST(WorkerClientTest, RejectsMalformedLineAfterHello)
{
    const std::string output = worker::encodeHello() + "driver output\n";

    EXPECT_THAT(captureErrorMessage([&] { std::ignore = worker::Client().receiveBytes(output); }),
                HasSubstr("cannot decode the worker's reply"));
}

} // namespace
} // namespace placelens::test
