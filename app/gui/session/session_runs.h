#pragma once

#include "app/gui/session/run_history.h"
#include "app/gui/session/worker_process.h"

#include <QCoreApplication>

namespace placelens::gui {

class Session;

/// Submits a session's run, calibration and tuning tasks to the worker process, and owns the run history.
class SessionRuns
{
    Q_DECLARE_TR_FUNCTIONS(SessionRuns)

public:
    SessionRuns(Session& session, RemoteInstaller& installer);

    const RunHistory& getHistory() const { return m_history; }
    bool isBusy() const { return m_worker.isBusy(); }
    bool canRun() const;

    void runPlan();
    void calibrateHost();
    /// Tunes the kernels of the selected machine's accelerator for the model.
    void tuneKernels();
    void cancelTask();

    /// Appends `run` to the history. If `run.request` is set, also posts a status message and refreshes the plan, which
    /// displays `run` if the plans match.
    void recordRun(const RecordedRun& run);

    /// Clears the history for a newly opened model. `storedRun` is the run saved in the opened file, if any.
    void reset(std::optional<RecordedRun> storedRun);

private:
    void startCalibrationTask(worker::Task task, const QString& stage);
    void startWorker(worker::Task task, const QString& stage, const WorkerProcess::ReplyHandler& onFinished);

    Session& m_session;
    RunHistory m_history;
    WorkerProcess m_worker;
};

} // namespace placelens::gui
