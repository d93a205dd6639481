#pragma once

#include "app/service/remote/ssh.h"
#include "app/service/worker_client.h"

#include <functional>
#include <memory>

namespace placelens::worker {

/// One `placelens worker` process, on this machine or on a host. After any exception, it must be destroyed.
class Session
{
public:
    using DataCallback = std::function<void(std::string_view bytes)>;

    /// Starts a worker for the host and the runtime of `request`.
    Session(const Request& request, const ProgressCallback& progress);

    /// Whether the worker is still running, and has the host and the runtime of `request`.
    bool supportsRequest(const Request& request);

    /// Returns the final reply to `job`, whose paths are those of the worker's machine.
    Reply executeJob(const Job& job, const ProgressCallback& progress);

    /// Executes a request of FileStore, and returns its result. Throws Error for an error reply.
    Json executeFileRequest(Json request, const ProgressReply& stage, const ProgressCallback& progress,
                            const DataCallback& receiveData = {});

    /// Blocks until `bytes` of an upload are written to the stream.
    void sendData(std::string_view bytes, const ProgressReply& stage, const ProgressCallback& progress);

private:
    Subprocess& getProcess() { return m_remoteScript ? m_remoteScript->getProcess() : *m_localProcess; }
    void startRemoteWorker(const ProgressCallback& progress);
    Reply waitForReply(ProgressReply stage, const ProgressCallback& progress, const DataCallback& receiveData);
    /// Throws Error if the worker has ended during `stage`, or is unreachable.
    void checkWorker(std::string_view stage);

    Request m_request; // Only the host and the runtime.
    Client m_client;
    std::unique_ptr<Subprocess> m_localProcess;
    std::unique_ptr<RemoteScript> m_remoteScript;
};

} // namespace placelens::worker
