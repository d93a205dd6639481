#pragma once

#include "app/gui/session/job_queue.h"
#include "app/gui/session/remote_installer.h"
#include "app/service/worker_connection.h"

namespace placelens::gui {

/// Executes the jobs of a worker::Connection on a background thread. No method blocks.
class WorkerProcess
{
public:
    using ReplyHandler = std::function<void(worker::Reply&)>;

    explicit WorkerProcess(RemoteInstaller& installer)
        : m_installer(installer)
    {}

    /// Emits the progress of the jobs.
    const JobQueue& getQueue() const { return m_queue; }
    bool isBusy() const { return m_job.isPending(); }

    /// Calls `onFinished` with the final reply to `job`, or `onFailure`, on the GUI thread.
    void startJob(const worker::Job& job, const ReplyHandler& onFinished, const JobQueue::FailureHandler& onFailure);
    /// Cancels the job and stops the worker. Neither handler is called afterwards.
    void stop();

private:
    RemoteInstaller& m_installer;
    std::shared_ptr<worker::Connection> m_connection = std::make_shared<worker::Connection>(); // Used on m_queue only.
    JobQueue m_queue;
    Job m_job; // Destroyed first, so that joining m_queue does not wait for the job to finish.
};

/// Runs a quick calibration in a worker process. Blocking; must be called from a background thread.
void calibrateInWorker(const Request& request, const ProgressCallback& progress);

} // namespace placelens::gui
