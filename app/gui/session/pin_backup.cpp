#include "app/gui/session/pin_backup.h"

#include "app/service/placement_file.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/report/conditions.h"

#include <QDir>
#include <QUuid>

namespace placelens::gui {
namespace {

std::filesystem::path getBackupDirectory()
{
    return getUserDataDirectory() / "unsaved";
}

} // namespace

PinBackup::BackupFile PinBackup::BackupFile::tryAcquireLock(const std::filesystem::path& path)
{
    auto lock = std::make_unique<QLockFile>(QFile::decodeName(path.c_str()) + ".lock");
    lock->setStaleLockTime(0); // The lock becomes stale only when the owning process exits.
    return lock->tryLock() ? BackupFile{path, std::move(lock)} : BackupFile();
}

void PinBackup::BackupFile::remove()
{
    std::error_code ignoredError;
    std::filesystem::remove(path, ignoredError);
    *this = {};
}

PinBackup::PinBackup(Session& session)
    : m_session(session)
{
    findOrphanedBackup();
    connect(&session, &Session::requestChanged, this, &PinBackup::updateBackup);
    connect(&session, &Session::fileChanged, this, &PinBackup::updateBackup);
}

PinBackup::~PinBackup()
{
    m_writeJob = {};
    m_ioQueue.reset();
    m_backupFile.remove(); // The user has already saved or discarded the pins.
}

void PinBackup::findOrphanedBackup()
try {
    for (const QFileInfo& fileInfo : QDir(getBackupDirectory()).entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
        try {
            if (BackupFile file = BackupFile::tryAcquireLock(fileInfo.filesystemAbsoluteFilePath()); file.lock) {
                const Report backup = readPlacementFile(file.path);
                m_orphanedRequest = backup.request;
                m_orphanedHost = getRecordedHost(backup);
                m_orphanedFile = std::move(file);
                return;
            }
        } catch (const Error& error) {
            qWarning("%s", error.what()); // Keep the file: the format may be from a newer version.
        }
    }
} catch (const Error& error) {
    qWarning("%s", error.what());
}

void PinBackup::restore(const MachineSelection& selection, const std::function<void()>& onRestored)
{
    Request request = m_orphanedRequest;
    request.host = selection.host;
    request.runtime = selection.runtime;
    m_session.restoreRequest(request, [this, onRestored, path = m_orphanedFile.path] {
        if (m_orphanedFile.path == path) {
            m_writeJob = {};
            m_ioQueue.emplace();
            std::exchange(m_backupFile, std::exchange(m_orphanedFile, {})).remove();
            findOrphanedBackup();
        }
        onRestored();
    });
}

void PinBackup::discard()
{
    m_orphanedFile.remove();
    findOrphanedBackup();
}

void PinBackup::updateBackup()
{
    const bool needsBackup = m_session.files().hasUnsavedPins() && !m_session.request().pins.empty();
    const std::optional<Request> request = needsBackup ? std::optional(m_session.request()) : std::nullopt;
    if (request == m_writtenRequest)
        return;
    m_writtenRequest = request;
    const auto writeBackup = [this, request](const ProgressCallback&) {
        if (!request) {
            m_backupFile.remove();
        } else {
            std::filesystem::create_directories(getBackupDirectory());
            if (!m_backupFile.lock)
                m_backupFile = BackupFile::tryAcquireLock(
                    getBackupDirectory() / (QUuid::createUuid().toString(QUuid::Id128).toStdString() + ".json"));
            if (!m_backupFile.lock)
                throw Error("cannot create a lock file in the backup directory '{}'.", getBackupDirectory().string());
            Report backup{.request = *request, .targetName = request->target, .dims = request->dims};
            if (!request->host.empty())
                backup.conditions[condition::kHost] = request->host;
            writeFileAtomically(m_backupFile.path, formatPlacement(backup));
        }
        return [] {};
    };
    m_writeJob = m_ioQueue->submit(writeBackup, [this](const QString& message) {
        m_session.showError(tr("Cannot back up the pins, so save the placement: %1").arg(message));
    });
}

} // namespace placelens::gui
