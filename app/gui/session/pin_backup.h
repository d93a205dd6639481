#pragma once

#include "app/gui/session/session.h"

#include <QLockFile>

namespace placelens::gui {

/// Persists a session's unsaved pins as a placement file without rows, and finds backups orphaned by a killed or
/// crashed process. A lock file beside each backup distinguishes orphaned backups from those of a running process.
class PinBackup : public QObject
{
public:
    explicit PinBackup(Session& session);
    ~PinBackup() override;

    /// The request of the newest orphaned backup, or null. The backup stays locked against other processes.
    const Request* orphanedRequest() const { return m_orphanedFile.lock ? &m_orphanedRequest : nullptr; }

    /// The host and the runtime of the orphaned backup. Like any file's, they need the user's confirmation.
    MachineSelection getOrphanedMachine() const { return {m_orphanedHost, m_orphanedRequest.runtime}; }

    /// Opens the orphaned backup in the session, on the machine `selection`. On failure, the backup file is kept.
    void restore(const MachineSelection& selection, const std::function<void()>& onRestored);
    void discard();

private:
    struct BackupFile
    {
        std::filesystem::path path;
        std::unique_ptr<QLockFile> lock;

        /// The result's `lock` is null if another process holds the lock for `path`.
        static BackupFile tryAcquireLock(const std::filesystem::path& path);
        void remove();
    };

    void findOrphanedBackup();
    void updateBackup();

    Session& m_session;
    BackupFile m_orphanedFile;
    Request m_orphanedRequest;
    std::string m_orphanedHost;
    BackupFile m_backupFile; // Accessed only on m_ioQueue's thread, or while m_ioQueue is idle.
    std::optional<Request> m_writtenRequest;
    std::optional<JobQueue> m_ioQueue{std::in_place}; // Keeps blocking writes off the GUI thread.
    Job m_writeJob;
};

} // namespace placelens::gui
