#include "app/service/worker_protocol.h"

#include "app/service/placement_file.h"
#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/names.h"
#include "core/base/text.h"
#include "core/report/request_json.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

namespace placelens::worker {
namespace {

constexpr auto kTaskNames =
    std::to_array<std::string_view>({"run", "calibrate", "quick_calibrate", "tune", "describe_machine",
                                     "describe_target", "estimate_costs", "compare"});

constexpr std::string_view kHelloPrefix = R"({"type":"hello","protocol":"placelens-worker",)";
/// A worker that predates the hello answers every versioned job with this prefix, and then waits for the next job.
constexpr std::string_view kUnversionedErrorPrefix = R"({"failed":)";
/// The report is the last member of its reply, and is spliced in as text to avoid building a second Json tree.
constexpr std::string_view kReportKey = R"(,"report":)";

/// A data line is escaped as in HDLC, which adds under 1% to random bytes, where Base64 would add 33%.
constexpr char kDataLinePrefix = '#';
constexpr char kDataEscape = '\x1b';
constexpr char kDataEscapeMask = 0x40;

struct PeerVersion
{
    int protocolVersion = kProtocolVersion;
    std::string programVersion = PLACELENS_VERSION;
};

void writePeerVersion(Json& message)
{
    message["protocol_version"] = kProtocolVersion;
    message["program_version"] = PLACELENS_VERSION;
}

PeerVersion readPeerVersion(const Json& message)
{
    return {getRequired<int>(message, "protocol_version"), getRequired<std::string>(message, "program_version")};
}

void requireEqualProtocols(const PeerVersion& clientVersion, const PeerVersion& workerVersion)
{
    if (clientVersion.protocolVersion != workerVersion.protocolVersion)
        throw Error("the client uses protocol version {} (PlaceLens {}), but the worker uses protocol version {} "
                    "(PlaceLens {}). Use the same PlaceLens release for both.",
                    clientVersion.protocolVersion, clientVersion.programVersion, workerVersion.protocolVersion,
                    workerVersion.programVersion);
}

std::string encodeMessage(const Json& message)
{
    return dumpLosslessJson(message) + '\n';
}

struct ReplyEncoder
{
    Json jobId;

    std::string operator()(const ProgressReply& reply) const
    {
        return encodeMessage(
            {{"type", "progress"}, {"id", jobId}, {"stage", reply.stage}, {"fraction", reply.fraction}});
    }

    std::string operator()(const RunReply& reply) const
    {
        std::string reportText = formatPlacement(reply.report);
        std::ranges::replace(reportText, '\n', ' ');
        return fmt::format(R"({{"type":"report","id":{}{}{}}})"
                           "\n",
                           dumpJson(jobId, -1), kReportKey, reportText);
    }

    std::string operator()(const CalibrationReply& reply) const
    {
        return encodeMessage({{"type", "calibration"}, {"id", jobId}, {"summary", reply.summary}});
    }

    std::string operator()(const ResultReply& reply) const
    {
        return encodeMessage({{"type", "result"}, {"id", jobId}, {"json", reply.jsonText}});
    }

    std::string operator()(const ErrorReply& reply) const
    {
        return encodeMessage({{"type", "error"}, {"id", jobId}, {"message", reply.message}});
    }
};

struct ReplyParts
{
    Json message; // Without the report.
    std::string_view reportText;
};

ReplyParts splitReply(std::string_view line)
{
    line = trimWhitespace(line);
    // kReportKey cannot match inside a string, where quotation marks are escaped.
    const std::size_t keyOffset = line.find(kReportKey);
    if (keyOffset == std::string_view::npos || !line.ends_with('}'))
        return {parseJson(line), {}};
    line.remove_suffix(1);
    return {parseJson(std::string(line.substr(0, keyOffset)) + '}'), line.substr(keyOffset + kReportKey.size())};
}

Request decodeRequest(const Json& json)
{
    Request request = requestFromJson(json, {});
    request.runtime.isUntrusted = false; // encodeJob rejects an untrusted selection.
    return request;
}

std::string describeMalformedReply(const std::exception& error)
{
    return fmt::format("cannot decode the worker's reply: {}", describeException(error));
}

} // namespace

std::string encodeHello()
{
    Json message = {{"type", "hello"}, {"protocol", "placelens-worker"}};
    writePeerVersion(message);
    return encodeMessage(message);
}

bool acceptHello(std::string_view line)
{
    if (line.starts_with(kUnversionedErrorPrefix))
        requireEqualProtocols({}, {.protocolVersion = 0, .programVersion = "version unknown"});
    // A banner without a trailing newline shares the hello's line.
    const std::size_t helloOffset = line.find(kHelloPrefix);
    if (helloOffset == std::string_view::npos)
        return false;
    requireEqualProtocols({}, readPeerVersion(parseJson(line.substr(helloOffset))));
    return true;
}

std::string encodeJob(JobId jobId, const Job& job)
{
    requireTrustedRuntime(job.request.runtime);
    if (job.baselineRequest)
        requireTrustedRuntime(job.baselineRequest->runtime);
    Json message = {{"type", "job"}, {"id", jobId}};
    writePeerVersion(message);
    message["task"] = kTaskNames.at(std::to_underlying(job.task));
    message["save_outputs"] = job.request.run.outputDirectory.string();
    message["request"] = requestToJson(job.request, {});
    if (job.baselineRequest)
        message["baseline_request"] = requestToJson(*job.baselineRequest, {});
    message["parameters"] = propertiesToJson(job.parameters);
    return encodeMessage(message);
}

std::optional<JobId> findJobId(const Json& message)
{
    return getOptional<JobId>(message, "id");
}

Job decodeJob(const Json& message)
{
    if (const auto type = getRequired<std::string>(message, "type"); type != "job")
        throw Error(R"("type" is "{}"; expected "job".)", type);
    requireEqualProtocols(readPeerVersion(message), {});
    if (!findJobId(message))
        throw Error(R"(the key "id" is missing.)");

    const auto taskName = getRequired<std::string>(message, "task");
    const auto task = findEnumByName<Task>(kTaskNames, taskName);
    if (!task)
        throw Error(R"("task" is "{}"; expected one of: {}.)", taskName, fmt::join(kTaskNames, ", "));
    Job job{.task = *task,
            .request = decodeRequest(getMember(message, "request")),
            .parameters = propertiesFromJson(getMember(message, "parameters"))};
    if (message.contains("baseline_request"))
        job.baselineRequest = decodeRequest(getMember(message, "baseline_request"));
    job.request.run.outputDirectory = getRequired<std::string>(message, "save_outputs");
    return job;
}

std::string encodeFileRequest(JobId jobId, Json request)
{
    request["type"] = "file";
    request["id"] = jobId;
    return encodeMessage(request);
}

bool isFileRequest(const Json& message)
{
    return getOptional<std::string>(message, "type") == "file";
}

std::string encodeDataLine(std::string_view bytes)
{
    std::string line(2 * bytes.size() + 2, kDataLinePrefix);
    char* next = line.data() + 1;
    for (char byte : bytes) {
        if (byte == '\n' || byte == kDataEscape) {
            *next++ = kDataEscape;
            byte ^= kDataEscapeMask;
        }
        *next++ = byte;
    }
    *next++ = '\n';
    line.resize(static_cast<std::size_t>(next - line.data()));
    return line;
}

bool isDataLine(std::string_view line)
{
    return line.starts_with(kDataLinePrefix);
}

std::string decodeDataLine(std::string_view line)
{
    line.remove_prefix(1);
    std::string bytes;
    bytes.reserve(line.size());
    for (std::size_t offset = line.find(kDataEscape); offset != std::string_view::npos && offset + 1 < line.size();
         offset = line.find(kDataEscape)) {
        bytes += line.substr(0, offset);
        bytes += static_cast<char>(line[offset + 1] ^ kDataEscapeMask);
        line.remove_prefix(offset + 2);
    }
    bytes += line;
    return bytes;
}

std::string encodeReply(std::optional<JobId> jobId, const Reply& reply)
{
    return std::visit(ReplyEncoder{.jobId = jobId ? Json(*jobId) : Json()}, reply);
}

ReplyHeader decodeReplyHeader(std::string_view line)
try {
    const Json message = splitReply(line).message;
    return {findJobId(message), getRequired<std::string>(message, "type") != "progress"};
} catch (const std::exception& error) {
    throw Error("{}", describeMalformedReply(error));
}

Reply decodeReply(std::string_view line)
try {
    const auto [message, reportText] = splitReply(line);
    const auto type = getRequired<std::string>(message, "type");
    if (type == "progress")
        return ProgressReply{getRequired<std::string>(message, "stage"),
                             getOptional<double>(message, "fraction").value_or(0)};
    if (type == "report")
        return RunReply{parsePlacement(reportText)};
    if (type == "calibration")
        return CalibrationReply{getRequired<std::string>(message, "summary")};
    if (type == "result")
        return ResultReply{getRequired<std::string>(message, "json")};
    if (type == "error")
        return ErrorReply{getRequired<std::string>(message, "message")};
    throw Error(R"("type" is "{}"; expected progress, report, calibration, result or error.)", type);
} catch (const std::exception& error) {
    return ErrorReply{describeMalformedReply(error)};
}

} // namespace placelens::worker
