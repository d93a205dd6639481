#pragma once

#include "app/service/worker_protocol.h"

#include <string>
#include <string_view>
#include <vector>

namespace placelens::worker {

/// The client's state for one connection: handshake, line framing and job ids. Performs no I/O, and is therefore
/// independent of the transport.
class Client
{
public:
    /// Makes `job` the current job, and returns the bytes to send, which may be sent before the hello arrives.
    [[nodiscard]] std::string startJob(const Job& job);

    /// Like startJob(), for a request of FileStore.
    [[nodiscard]] std::string startFileRequest(Json request);

    bool hasReceivedHello() const { return m_hasReceivedHello; }

    /// Consumes the next `bytes` of the worker's output. Returns the completed replies and data lines of the current
    /// job, still encoded. Throws Error on a protocol version mismatch or a malformed line, after which the connection
    /// is unusable.
    [[nodiscard]] std::vector<std::string> receiveBytes(std::string_view bytes);

private:
    /// Returns whether `line` is a reply to the current job.
    bool acceptLine(std::string_view line);

    std::string m_partialLine;
    JobId m_currentJobId = 0;
    bool m_isJobPending = false;
    bool m_hasReceivedHello = false;
};

} // namespace placelens::worker
