#pragma once

#include "app/service/worker_protocol.h"
#include "core/base/error.h"
#include "core/base/progress.h"

#include <memory>

namespace placelens::worker {

class FileHashCache;
class Session;

/// A host has no `placelens` that speaks this protocol. installRemoteProgram() is the remedy.
class MissingRemoteProgramError : public Error
{
public:
    using Error::Error;
};

/// Executes jobs in a `placelens worker` process, on this machine or through SSH on the job's Request::host. The first
/// job starts the worker, which is restarted after a failure and when a job needs another host or runtime. Not
/// thread-safe.
class Connection
{
public:
    Connection();
    /// Stops the worker.
    ~Connection();
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    /// Blocks until `job` ends, and returns its final reply. Sends the files that the job reads to the host, and
    /// fetches those that it writes. A report's request has the paths, the runtime and the host of `job.request`.
    ///
    /// Calls `progress` at least every 50 ms, and stops the worker if it throws. Throws Error for an ErrorReply, a
    /// crash, a failed login or a lost connection.
    Reply executeJob(const Job& job, const ProgressCallback& progress);

    /// Stops the worker, which frees its memory.
    void close();

private:
    std::unique_ptr<Session> m_session;
    std::unique_ptr<FileHashCache> m_hashCache;
};

/// Whether the work of `request` must be done in a worker, because it uses another machine or an external runtime.
inline bool requiresWorker(const Request& request)
{
    return !request.host.empty() || request.runtime.isExternal();
}

/// Copies this PlaceLens to the cache directory of `host`, where a Connection finds it.
void installRemoteProgram(const std::string& host, const ProgressCallback& progress);

} // namespace placelens::worker
