#include "app/gui/session/worker_process.h"

#include <utility>

namespace placelens::gui {

void WorkerProcess::startJob(const worker::Job& job, const ReplyHandler& onFinished,
                             const JobQueue::FailureHandler& onFailure)
{
    const auto executeJob = [job, onFinished, connection = m_connection](const ProgressCallback& progress) {
        return [onFinished, reply = std::make_shared<worker::Reply>(connection->executeJob(job, progress))] {
            onFinished(*reply);
        };
    };
    m_job = m_queue.submit(m_installer.wrapTask(job.request.host, executeJob), onFailure);
}

void WorkerProcess::stop()
{
    m_job = {};
    m_queue.releaseAsync(std::exchange(m_connection, std::make_shared<worker::Connection>()));
}

void calibrateInWorker(const Request& request, const ProgressCallback& progress)
{
    worker::Connection().executeJob({worker::Task::QuickCalibrate, request}, progress);
}

} // namespace placelens::gui
