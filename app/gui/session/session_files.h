#pragma once

#include "app/gui/session/job_queue.h"
#include "app/gui/session/snapshot.h"
#include "app/service/export.h"
#include "app/service/workspace.h"

#include <QCoreApplication>

namespace placelens::gui {

class Session;

/// Tracks a session's input files and saved state, and implements saving and exporting.
class SessionFiles
{
    Q_DECLARE_TR_FUNCTIONS(SessionFiles)

public:
    explicit SessionFiles(Session& session)
        : m_session(session)
    {}

    /// The model or placement file that was opened, or last saved to.
    const QString& getCurrentFile() const { return m_currentFile; }
    /// Returns every input file of the placement; exports must not overwrite these. Requires an open model.
    std::vector<std::filesystem::path> collectInputFiles() const;
    bool isSaving() const;

    bool hasUnsavedPins() const;
    /// Returns whether the displayed plan has run timings that are not saved.
    bool hasUnsavedRun() const;
    bool hasUnsavedWork() const { return hasUnsavedPins() || hasUnsavedRun(); }
    /// Returns whether the saved file has measured times that the current plan would not replace.
    bool wouldSaveLoseMeasurements() const;

    void savePlacement(const QString& file, const std::function<void()>& onFinished = {});
    /// Calls `onFinished` after all pending saves complete, unless a save fails.
    void callAfterSaves(const std::function<void()>& onFinished);
    [[nodiscard]] Job startExport(const ExportOptions& options,
                                  const std::function<void(const ExportResult&)>& onFinished,
                                  const JobQueue::FailureHandler& onFailure);

    /// `openedSnapshot` is the content of `file`, or null if no file is open.
    void reset(const QString& file, const Snapshot* openedSnapshot);
    void markPinsUnsaved() { m_savedPins.clear(); }
    void addImportedFiles(const QStringList& files);

private:
    struct CompletedExport
    {
        ExportResult result;
        std::shared_ptr<const Report> report; // If timed, the same object as in the run history.
    };

    std::function<CompletedExport(Workspace&, const ProgressCallback&)> makeExportTask(ExportOptions options) const;

    Session& m_session;
    QString m_currentFile;
    std::vector<std::filesystem::path> m_importedFiles;
    std::vector<Pin> m_savedPins;
    std::shared_ptr<const Report> m_savedReport;
    std::size_t m_generation = 0; // Incremented by reset(), to detect a queued save of the previous model.
    std::vector<Job> m_saveJobs;  // Unlike other jobs, a new save does not cancel a pending save.
    std::ptrdiff_t m_finishedSaveCount = 0;
    Job m_saveBarrierJob;
};

} // namespace placelens::gui
