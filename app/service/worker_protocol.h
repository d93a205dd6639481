#pragma once

#include "core/base/json_fwd.h"
#include "core/report/report.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

// Plans run in a `placelens worker` subprocess, so that a kernel crash cannot terminate the client. Each message is one
// line of JSON with a "type". The worker first sends a hello, then answers each job with any number of ProgressReply
// messages and one final reply, all with the job's "id". The result of each encode function ends with a newline.
// An empty line is a heartbeat, and a data line carries part of a file.

namespace placelens::worker {

/// Increment on any incompatible change to a message, including the request and the report in it. The hello, the error
/// reply and a job's "type", "id" and version keys must never change: other versions read them to report a mismatch.
inline constexpr int kProtocolVersion = 2;

using JobId = std::uint64_t;

enum class Task : std::uint8_t {
    Run,
    Calibrate,
    QuickCalibrate,
    Tune,
    DescribeMachine,
    DescribeTarget,
    EstimateCosts,
    Compare
};

/// The key in Job::parameters of the time limit of Task::Tune, in seconds.
inline constexpr auto kBudgetParameter = "budget_s";

struct Job
{
    Task task = Task::Run;
    Request request;                        // The model is empty for a task that needs none.
    std::optional<Request> baselineRequest; // For Task::Compare. It has the host and the runtime library of `request`.
    Properties parameters;                  // The task's settings that are not part of a request.
};

struct ProgressReply
{
    std::string stage;
    double fraction = 0;
};

struct RunReply
{
    Report report;
};

/// The final reply to a calibration or tuning job.
struct CalibrationReply
{
    std::string summary;
};

/// The final reply to the other tasks. The code that executes a task also encodes and decodes its result.
struct ResultReply
{
    std::string jsonText;
};

struct ErrorReply
{
    std::string message;
};

using Reply = std::variant<ProgressReply, RunReply, CalibrationReply, ResultReply, ErrorReply>;

struct ReplyHeader
{
    std::optional<JobId> jobId; // Empty in the error reply to a job whose id is unreadable.
    bool isFinal = false;
};

std::string encodeHello();
/// Returns whether `line` contains the hello. Throws Error if the worker has another protocol version.
bool acceptHello(std::string_view line);

std::string encodeJob(JobId jobId, const Job& job);
/// Separate from decodeJob, so that the error reply to a malformed job can carry its id.
std::optional<JobId> findJobId(const Json& message);
/// Throws Error if `message` is malformed or has another protocol version.
Job decodeJob(const Json& message);

/// `request` holds the operation and its arguments. See FileStore. The final reply is a ResultReply or an ErrorReply.
std::string encodeFileRequest(JobId jobId, Json request);
bool isFileRequest(const Json& message);

std::string encodeDataLine(std::string_view bytes);
bool isDataLine(std::string_view line);
/// `line` excludes its newline.
std::string decodeDataLine(std::string_view line);

std::string encodeReply(std::optional<JobId> jobId, const Reply& reply);
/// Skips the report in `line`, so the parse time is independent of the model size. Throws Error if `line` is malformed.
ReplyHeader decodeReplyHeader(std::string_view line);
/// Slow for the report of a large model. Returns an ErrorReply if `line` is malformed.
Reply decodeReply(std::string_view line);

} // namespace placelens::worker
