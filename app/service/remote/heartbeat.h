#pragma once

#include "app/service/worker.h"

#include <chrono>

// A half-open TCP connection reports no error, so a client and its remote worker both send an empty line periodically.

namespace placelens::worker {

/// The environment variable in which a client passes its timeout, in seconds, to a remote worker.
inline constexpr auto kHeartbeatTimeoutVariable = "PLACELENS_HEARTBEAT_TIMEOUT";

inline std::chrono::milliseconds getHeartbeatInterval(std::chrono::seconds timeout)
{
    return std::chrono::milliseconds(timeout) / 6;
}

/// If kHeartbeatTimeoutVariable is set, sends heartbeats through the thread-safe `writeLine`, and exits this process
/// when its standard input ends or stays silent for that timeout. Call at most once, before standard input is read.
void startWorkerHeartbeat(const LineWriter& writeLine);

} // namespace placelens::worker
