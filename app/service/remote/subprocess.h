#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace placelens::worker {

/// A child process whose standard streams are connected to this object. No call blocks on the child, and a write never
/// raises SIGPIPE. The child is terminated when this object is destroyed, or when this process dies.
class Subprocess
{
public:
    enum class TerminalAccess : std::uint8_t {
        Inherited,
        Detached // The child starts a new session, so it cannot prompt on the terminal.
    };

    /// Searches PATH for arguments[0]. If that fails, the child exits with status 127.
    Subprocess(std::vector<std::string> arguments, TerminalAccess terminalAccess);
    ~Subprocess();
    Subprocess(const Subprocess&) = delete;
    Subprocess& operator=(const Subprocess&) = delete;

    /// Queues `bytes` for the child's standard input. exchangeBytes() writes them.
    void queueInput(std::string_view bytes);
    bool hasQueuedInput();
    /// Signals end of file. No input may be queued.
    void closeInput();

    /// From now on, writes an empty line every `interval` unless input is queued, even if no method is called.
    void startHeartbeat(std::chrono::milliseconds interval);

    /// Waits up to `timeout` for I/O or for the child's exit. Returns the new bytes of its standard output.
    std::string exchangeBytes(std::chrono::milliseconds timeout = std::chrono::milliseconds(25));

    /// The status from waitpid(), once the child has exited and exchangeBytes() has returned all its output.
    std::optional<int> getWaitStatus() const { return m_waitStatus; }

    /// The last lines of standard error. Lines in the format of our log are logged instead.
    std::string getErrorOutput() const;

    /// The time since exchangeBytes() last transferred input or standard output.
    std::chrono::steady_clock::duration getIdleTime() const;

private:
    void sendHeartbeats(const std::stop_token& stopToken);
    void writeQueuedInput();
    void consumeErrorOutput(std::string_view bytes);
    void pollWaitStatus();
    void closeDescriptors();

    TerminalAccess m_terminalAccess;
    pid_t m_pid = -1;
    int m_inputFd = -1;
    int m_outputFd = -1;
    int m_errorFd = -1;
    std::optional<int> m_waitStatus;
    std::string m_errorLines;
    std::string m_partialErrorLine;
    std::chrono::steady_clock::time_point m_lastTransferTime = std::chrono::steady_clock::now();

    std::mutex m_mutex; // Guards the next two members, and writes to m_inputFd.
    std::string m_queuedInput;
    std::optional<std::chrono::milliseconds> m_heartbeatInterval;
    std::condition_variable_any m_heartbeatCondition;
    /// Forks the child, because PR_SET_PDEATHSIG fires when the forking thread ends, and then sends the heartbeats.
    std::jthread m_parentThread;
};

} // namespace placelens::worker
