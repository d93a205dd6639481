#include "app/service/worker.h"

#include "app/service/remote/file_store.h"
#include "app/service/worker_protocol.h"
#include "app/service/worker_tasks.h"
#include "app/service/workspace.h"
#include "core/base/error.h"
#include "core/base/json.h"

#include <chrono>
#include <istream>
#include <utility>

namespace placelens::worker {
namespace {

/// Forwards progress updates, throttled to one per 50 ms within a stage.
class ProgressSender
{
public:
    ProgressSender(std::optional<JobId> jobId, const LineWriter& writeLine)
        : m_jobId(jobId)
        , m_writeLine(writeLine)
    {}

    void operator()(std::string_view stage, double fraction)
    {
        const auto now = std::chrono::steady_clock::now();
        if (stage == m_stage && now - m_lastSendTime < std::chrono::milliseconds(50))
            return;
        m_stage = stage;
        m_lastSendTime = now;
        m_writeLine(encodeReply(m_jobId, ProgressReply{m_stage, fraction}));
    }

private:
    std::optional<JobId> m_jobId;
    const LineWriter& m_writeLine;
    std::string m_stage;
    std::chrono::steady_clock::time_point m_lastSendTime;
};

/// Returns the encoded final reply.
std::string processJobLine(Workspace& workspace, FileStore& fileStore, std::string_view line,
                           const LineWriter& writeLine)
{
    std::optional<JobId> jobId;
    try {
        const Json message = parseJson(line);
        jobId = findJobId(message);
        if (isFileRequest(message))
            return encodeReply(jobId, ResultReply{dumpLosslessJson(fileStore.executeRequest(message, writeLine))});
        return encodeReply(jobId, executeTask(workspace, decodeJob(message), ProgressSender(jobId, writeLine)));
    } catch (const std::exception& error) {
        return encodeReply(jobId, ErrorReply{describeException(error)});
    }
}

} // namespace

void serveJobs(std::istream& jobStream, const LineWriter& writeLine)
{
    writeLine(encodeHello());
    Workspace workspace({}, ProcessRole::Worker);
    FileStore fileStore;
    for (std::string line; std::getline(jobStream, line);) {
        if (isDataLine(line))
            fileStore.appendData(decodeDataLine(line));
        else if (!line.empty())
            writeLine(processJobLine(workspace, fileStore, line, writeLine));
    }
}

} // namespace placelens::worker
