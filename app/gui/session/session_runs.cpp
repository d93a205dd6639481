#include "app/gui/session/session_runs.h"

#include "app/gui/session/session.h"
#include "app/gui/style/formatting.h"

#include <QTime>

namespace placelens::gui {

SessionRuns::SessionRuns(Session& session, RemoteInstaller& installer)
    : m_session(session)
    , m_worker(installer)
{
    QObject::connect(&m_worker.getQueue(), &JobQueue::progressChanged, &session, &Session::progressChanged);
}

bool SessionRuns::canRun() const
{
    return m_session.snapshot() && !isBusy() && !m_session.isOpening() && !m_session.isSwitchingTarget();
}

void SessionRuns::startWorker(worker::Task task, const QString& stage, const WorkerProcess::ReplyHandler& onFinished)
{
    if (m_worker.isBusy())
        return;
    Q_EMIT m_session.progressChanged(stage, 0);
    const auto handleReply = [this, onFinished](worker::Reply& reply) {
        onFinished(reply);
        Q_EMIT m_session.activityChanged();
    };
    m_worker.startJob({task, m_session.request()}, handleReply, m_session.makeErrorHandler());
    Q_EMIT m_session.activityChanged();
}

void SessionRuns::runPlan()
{
    if (!canRun())
        return;
    startWorker(
        worker::Task::Run, tr("Starting the run"), [this, originalRequest = m_session.request()](worker::Reply& reply) {
            const auto report = std::make_shared<const Report>(std::move(std::get<worker::RunReply>(reply).report));
            Request request = originalRequest;
            if (!originalRequest.run.inputPath.empty())
                request.dims = report->request.dims;
            if (m_session.request() == originalRequest)
                m_session.pushEdit(tr("Bind the dimensions from the inputs"), request);
            // The shapes observed by the run apply to all subsequent plans.
            request.runtimeShapes = report->request.runtimeShapes;
            m_session.setRuntimeShapes(request.runtimeShapes);
            recordRun({tr("Run at %1").arg(QTime::currentTime().toString(Qt::ISODate)), report, request});
            // The worker has its own costs, which it may have measured again since the plan was made.
            if (worker::requiresWorker(request) &&
                report->total.estimatedTime != m_session.snapshot()->report->total.estimatedTime)
                m_session.reloadCostModel();
        });
}

void SessionRuns::recordRun(const RecordedRun& run)
{
    m_history.runs.push_back(run);
    Q_EMIT m_session.historyChanged();
    if (!run.request)
        return;
    const bool verificationFailed = run.report->verification && !run.report->verification->passed;
    Q_EMIT m_session.messagePosted({verificationFailed ? StatusMessage::Severity::Error : StatusMessage::Severity::Info,
                                    run.origin + ": " + describeRun(*run.report)});
    m_session.refreshPlan();
}

void SessionRuns::calibrateHost()
{
    startCalibrationTask(worker::Task::Calibrate, tr("Calibrating"));
}

void SessionRuns::tuneKernels()
{
    startCalibrationTask(worker::Task::Tune, tr("Tuning"));
}

void SessionRuns::startCalibrationTask(worker::Task task, const QString& stage)
{
    startWorker(task, stage, [this, task, host = m_session.request().host](worker::Reply& reply) {
        const QString summary = QString::fromStdString(std::get<worker::CalibrationReply>(reply).summary).trimmed();
        m_session.showInfo(task == worker::Task::Tune ? summary.section('\n', 0, 0) : summary);
        for (RecordedRun& run : m_history.runs) {
            if (run.report->isLocalTarget && run.report->request.host == host)
                run.request.reset();
        }
        m_session.reloadCostModel();
    });
}

void SessionRuns::cancelTask()
{
    if (isBusy())
        m_worker.stop();
}

void SessionRuns::reset(std::optional<RecordedRun> storedRun)
{
    m_worker.stop(); // The worker process holds the previous model's weights.
    m_history = {};
    if (storedRun)
        m_history.runs.push_back(std::move(*storedRun));
}

} // namespace placelens::gui
