#include "app/service/worker_connection.h"

#include "app/service/remote/remote_job.h"
#include "app/service/remote/session.h"
#include "core/report/conditions.h"

namespace placelens::worker {
namespace {

/// Whether `reply` is of the type with which a successful `task` ends.
bool isReplyToTask(const Reply& reply, Task task)
{
    if (task == Task::Run)
        return std::holds_alternative<RunReply>(reply);
    if (task == Task::Calibrate || task == Task::QuickCalibrate || task == Task::Tune)
        return std::holds_alternative<CalibrationReply>(reply);
    return std::holds_alternative<ResultReply>(reply);
}

/// Takes each setting that names a file, a library or a host from `request`, so that a reply cannot choose one.
void restoreClientSettings(Report& report, const Request& request)
{
    report.request.model = request.model;
    report.request.target = request.target;
    report.request.run.inputPath = request.run.inputPath;
    report.request.run.outputDirectory = request.run.outputDirectory;
    report.request.runtime = request.runtime;
    report.request.host = request.host;
    report.request.measurements = request.measurements; // A host receives them with other conditions.
    if (!request.host.empty())
        report.conditions[condition::kHost] = request.host;
}

} // namespace

Connection::Connection()
    : m_hashCache(std::make_unique<FileHashCache>())
{}

Connection::~Connection() = default;

Reply Connection::executeJob(const Job& job, const ProgressCallback& progress)
{
    requireTrustedRuntime(job.request.runtime);
    const std::string& host = job.request.host;
    Reply reply;
    try {
        if (m_session && !m_session->supportsRequest(job.request))
            close();
        if (!m_session)
            m_session = std::make_unique<Session>(job.request, progress);
        reply = host.empty() ? m_session->executeJob(job, progress)
                             : executeRemoteJob(*m_session, *m_hashCache, job, progress);
    } catch (...) {
        close();
        throw;
    }
    if (const auto* errorReply = std::get_if<ErrorReply>(&reply))
        throw Error("{}{}", host.empty() ? "" : fmt::format("on {}: ", host), errorReply->message);
    if (!isReplyToTask(reply, job.task))
        throw Error("the worker's reply has the wrong type for its job.");
    if (auto* runReply = std::get_if<RunReply>(&reply))
        restoreClientSettings(runReply->report, job.request);
    return reply;
}

void Connection::close()
{
    m_session.reset();
}

} // namespace placelens::worker
