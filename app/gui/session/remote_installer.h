#pragma once

#include "app/gui/session/job_queue.h"

#include <string>

namespace placelens::gui {

/// Copies PlaceLens to a host that lacks it, if the user agrees.
class RemoteInstaller : public QObject
{
    Q_OBJECT

public:
    /// Returns a task that runs `task`. On worker::MissingRemoteProgramError, it waits for the answer to
    /// installOffered(), and then either installs PlaceLens on `host` and runs `task` again, or rethrows.
    JobQueue::Task wrapTask(const std::string& host, JobQueue::Task task);

Q_SIGNALS:
    /// Emitted on a background thread. The receiver must call `sendAnswer` once.
    void installOffered(const QString& host, const QString& cause, const std::function<void(bool)>& sendAnswer);

private:
    bool waitForConsent(const std::string& host, const QString& cause, const ProgressCallback& progress);
};

} // namespace placelens::gui
