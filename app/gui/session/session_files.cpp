#include "app/gui/session/session_files.h"

#include "app/gui/session/session.h"
#include "app/gui/style/formatting.h"
#include "app/service/output_guard.h"
#include "core/report/measurements.h"

namespace placelens::gui {

void SessionFiles::reset(const QString& file, const Snapshot* openedSnapshot)
{
    m_currentFile = file;
    m_importedFiles.clear();
    m_savedPins = openedSnapshot ? openedSnapshot->report->request.pins : std::vector<Pin>();
    m_savedReport = openedSnapshot ? openedSnapshot->report : nullptr;
    ++m_generation;
}

void SessionFiles::addImportedFiles(const QStringList& files)
{
    std::ranges::transform(files, std::back_inserter(m_importedFiles), toPath);
}

std::vector<std::filesystem::path> SessionFiles::collectInputFiles() const
{
    std::vector<std::filesystem::path> files = listInputFiles(m_session.request(), *m_session.snapshot()->graph->model);
    files.append_range(m_importedFiles);
    files.push_back(toPath(m_currentFile));
    return files;
}

bool SessionFiles::hasUnsavedPins() const
{
    return m_session.request().pins != m_savedPins;
}

bool SessionFiles::hasUnsavedRun() const
{
    const Snapshot* snapshot = m_session.snapshot().get();
    return snapshot && snapshot->runReport == snapshot->report && snapshot->runReport != m_savedReport;
}

bool SessionFiles::isSaving() const
{
    return std::ranges::any_of(m_saveJobs, &Job::isPending);
}

bool SessionFiles::wouldSaveLoseMeasurements() const
{
    if (!m_savedReport)
        return false;
    const std::shared_ptr<const Report>& plan = m_session.snapshot()->report;
    const std::shared_ptr<const Report> run = m_session.runs().getHistory().findRunForPlan(m_session.request(), *plan);
    return findDiscardedTimes(*m_savedReport, run ? *run : Report{.request = m_session.request()}).has_value();
}

std::function<SessionFiles::CompletedExport(Workspace&, const ProgressCallback&)>
SessionFiles::makeExportTask(ExportOptions options) const
{
    options.additionalInputPaths = m_importedFiles;
    options.sourcePath = toPath(m_currentFile);

    // Export the current request, which may be newer than the snapshot.
    const Sweep* currentSweep = m_session.findSweep(m_session.request());
    return [options, request = m_session.request(), history = m_session.runs().getHistory(),
            snapshot = m_session.findWorkerSnapshot(),
            sweep = currentSweep ? std::optional(*currentSweep) : std::nullopt](Workspace& workspace,
                                                                                const ProgressCallback& progress) {
        // Saving must not depend on a connection, or on a runtime that the user has not selected.
        Placement placement = snapshot ? Placement{snapshot->graph, *snapshot->report, snapshot->target, nullptr}
                                       : workspace.placeModel(request, progress);
        const std::shared_ptr<const Report> run = history.findRunForPlan(request, placement.report);
        if (run)
            placement.report = *run;
        if (sweep)
            placement.report.sweep = sweep;
        ExportResult output = exportPlacement(placement, options);
        return CompletedExport{std::move(output),
                               run ? run : std::make_shared<const Report>(std::move(placement.report))};
    };
}

void SessionFiles::savePlacement(const QString& file, const std::function<void()>& onFinished)
{
    const auto handleSaveFinished = [=, this, pins = m_session.request().pins,
                                     generation = m_generation](const std::shared_ptr<const Report>& report) {
        ++m_finishedSaveCount;
        if (generation == m_generation) {
            m_currentFile = file;
            m_savedPins = pins;
            m_savedReport = report;
            Q_EMIT m_session.fileChanged();
        }
        m_session.showInfo(tr("Saved %1.").arg(file));
        if (onFinished)
            onFinished();
    };
    const auto exportTask = makeExportTask({.format = "json", .path = toPath(file)});
    std::erase_if(m_saveJobs, std::not_fn(&Job::isPending));
    m_session.startJob(m_saveJobs.emplace_back(), tr("Saving"),
                       [=](Workspace& workspace, const ProgressCallback& progress) {
                           return std::bind_front(handleSaveFinished, exportTask(workspace, progress).report);
                       });
}

void SessionFiles::callAfterSaves(const std::function<void()>& onFinished)
{
    const auto checkSaves =
        [=, this, expectedSaveCount = m_finishedSaveCount + std::ranges::count_if(m_saveJobs, &Job::isPending)] {
            if (m_finishedSaveCount >= expectedSaveCount)
                onFinished();
        };
    m_saveBarrierJob = m_session.submitTask(
        [checkSaves](Workspace&, const ProgressCallback&) { return JobQueue::Continuation(checkSaves); },
        m_session.makeErrorHandler());
}

Job SessionFiles::startExport(const ExportOptions& options, const std::function<void(const ExportResult&)>& onFinished,
                              const JobQueue::FailureHandler& onFailure)
{
    const auto runExport = [onFinished, exportTask = makeExportTask(options)](Workspace& workspace,
                                                                              const ProgressCallback& progress) {
        return [onFinished, output = exportTask(workspace, progress).result] { onFinished(output); };
    };
    return m_session.submitTask(runExport, onFailure);
}

} // namespace placelens::gui
