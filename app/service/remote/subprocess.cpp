#include "app/service/remote/subprocess.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <re2/re2.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <future>
#include <system_error>
#include <utility>

namespace placelens::worker {
namespace {

constexpr std::size_t kMaxErrorOutputBytes = 2048;

void closeDescriptor(int& fd)
{
    if (fd >= 0)
        ::close(std::exchange(fd, -1));
}

/// Appends one read from the non-blocking `fd` to `bytes`. Closes `fd` at end of file. Returns whether it read a byte.
bool appendAvailableBytes(int& fd, std::string& bytes)
{
    if (fd < 0)
        return false;
    std::array<char, 1 << 16> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init): read() fills it.
    const ssize_t byteCount = ::read(fd, buffer.data(), buffer.size());
    if (byteCount > 0)
        bytes.append(buffer.data(), static_cast<std::size_t>(byteCount));
    else if (byteCount == 0 || (errno != EAGAIN && errno != EINTR))
        closeDescriptor(fd);
    return byteCount > 0;
}

/// Returns the child's process ID, or the negated errno. `streamFds` become its standard streams.
pid_t forkAndExecute(const std::vector<char*>& argv, const std::array<int, 3>& streamFds, bool startsSession)
{
    const pid_t parentPid = ::getpid();
    if (const pid_t childPid = ::fork(); childPid != 0)
        return childPid < 0 ? -errno : childPid;
    // Only async-signal-safe calls may follow.
    std::signal(SIGTERM, SIG_DFL);
    if (startsSession)
        ::setsid();
    if (::prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && ::getppid() == parentPid &&
        ::dup2(streamFds[0], STDIN_FILENO) >= 0 && ::dup2(streamFds[1], STDOUT_FILENO) >= 0 &&
        ::dup2(streamFds[2], STDERR_FILENO) >= 0)
        ::execvp(argv.front(), argv.data());
    ::_exit(127);
}

} // namespace

Subprocess::Subprocess(std::vector<std::string> arguments, TerminalAccess terminalAccess)
    : m_terminalAccess(terminalAccess)
{
    std::vector<char*> argv(arguments.size() + 1);
    std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });

    // Standard input is a socket, because only send() can suppress SIGPIPE for one call.
    std::array inputFds{-1, -1};
    std::array outputFds{-1, -1};
    std::array errorFds{-1, -1};
    const bool hasStreams = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, inputFds.data()) == 0 &&
                            ::pipe2(outputFds.data(), O_CLOEXEC) == 0 && ::pipe2(errorFds.data(), O_CLOEXEC) == 0 &&
                            ::fcntl(outputFds[0], F_SETFL, O_NONBLOCK) == 0 &&
                            ::fcntl(errorFds[0], F_SETFL, O_NONBLOCK) == 0;
    m_pid = -errno;
    m_inputFd = inputFds[0];
    m_outputFd = outputFds[0];
    m_errorFd = errorFds[0];
    std::array childFds{inputFds[1], outputFds[1], errorFds[1]};
    if (hasStreams) {
        std::promise<pid_t> pidPromise;
        std::future<pid_t> pidFuture = pidPromise.get_future();
        m_parentThread = std::jthread([&, promise = std::move(pidPromise)](const std::stop_token& stopToken) mutable {
            promise.set_value(forkAndExecute(argv, childFds, terminalAccess == TerminalAccess::Detached));
            sendHeartbeats(stopToken);
        });
        m_pid = pidFuture.get();
    }
    std::ranges::for_each(childFds, closeDescriptor);
    if (m_pid <= 0) {
        closeDescriptors();
        throw Error("cannot start {}: {}.", arguments.front(), std::generic_category().message(-m_pid));
    }
}

Subprocess::~Subprocess()
{
    closeDescriptors();
    const auto sendSignal = [&](int signalNumber) {
        // The process group does not exist until the child has called setsid().
        if (m_terminalAccess == TerminalAccess::Inherited || ::kill(-m_pid, signalNumber) != 0)
            ::kill(m_pid, signalNumber);
    };
    // SIGTERM comes first, so that ssh restores the terminal and a worker removes its temporary file.
    if (!m_waitStatus)
        sendSignal(SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    for (pollWaitStatus(); !m_waitStatus; pollWaitStatus()) {
        if (std::chrono::steady_clock::now() > deadline)
            sendSignal(SIGKILL);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

void Subprocess::queueInput(std::string_view bytes)
{
    const std::scoped_lock lock(m_mutex);
    m_queuedInput += bytes;
}

bool Subprocess::hasQueuedInput()
{
    const std::scoped_lock lock(m_mutex);
    return !m_queuedInput.empty();
}

void Subprocess::closeInput()
{
    const std::scoped_lock lock(m_mutex);
    closeDescriptor(m_inputFd);
}

void Subprocess::startHeartbeat(std::chrono::milliseconds interval)
{
    const std::scoped_lock lock(m_mutex);
    m_heartbeatInterval = interval;
    m_heartbeatCondition.notify_one();
}

std::string Subprocess::exchangeBytes(std::chrono::milliseconds timeout)
{
    std::array<pollfd, 3> requests{{{.fd = hasQueuedInput() ? m_inputFd : -1, .events = POLLOUT},
                                    {.fd = m_outputFd, .events = POLLIN},
                                    {.fd = m_errorFd, .events = POLLIN}}};
    // An exit wakes no poll() after standard output has closed.
    ::poll(requests.data(), requests.size(), m_outputFd < 0 ? 1 : static_cast<int>(timeout.count()));
    pollWaitStatus();
    writeQueuedInput();
    std::string output;
    std::string errorOutput;
    while (appendAvailableBytes(m_outputFd, output) && m_waitStatus) {
    }
    while (appendAvailableBytes(m_errorFd, errorOutput) && m_waitStatus) {
    }
    consumeErrorOutput(errorOutput);
    if (!output.empty())
        m_lastTransferTime = std::chrono::steady_clock::now();
    return output;
}

std::string Subprocess::getErrorOutput() const
{
    return m_errorLines + m_partialErrorLine;
}

std::chrono::steady_clock::duration Subprocess::getIdleTime() const
{
    return std::chrono::steady_clock::now() - m_lastTransferTime;
}

void Subprocess::sendHeartbeats(const std::stop_token& stopToken)
{
    std::unique_lock lock(m_mutex);
    m_heartbeatCondition.wait(lock, stopToken, [&] { return m_heartbeatInterval.has_value(); });
    while (m_heartbeatInterval && !stopToken.stop_requested()) {
        if (m_queuedInput.empty() && m_inputFd >= 0)
            ::send(m_inputFd, "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        m_heartbeatCondition.wait_for(lock, stopToken, *m_heartbeatInterval, [] { return false; });
    }
}

void Subprocess::writeQueuedInput()
{
    const std::scoped_lock lock(m_mutex);
    if (m_queuedInput.empty())
        return;
    const ssize_t byteCount =
        ::send(m_inputFd, m_queuedInput.data(), m_queuedInput.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (byteCount > 0) {
        m_queuedInput.erase(0, static_cast<std::size_t>(byteCount));
        m_lastTransferTime = std::chrono::steady_clock::now();
    } else if (errno != EAGAIN && errno != EINTR) {
        m_queuedInput.clear(); // The child no longer reads. Its exit status gives the cause.
    }
}

void Subprocess::consumeErrorOutput(std::string_view bytes)
{
    static const RE2 logLinePattern(R"(\[[-\d :.]+\] \[\d+\] \[(\w+)\] (.*))");
    for (const char character : bytes) {
        if (character != '\n') {
            if (m_partialErrorLine.size() < kMaxErrorOutputBytes)
                m_partialErrorLine += character;
            continue;
        }
        const std::string line = std::exchange(m_partialErrorLine, {});
        std::string level;
        std::string message;
        if (!RE2::FullMatch(line, logLinePattern, &level, &message)) {
            logDebug("Subprocess {}: {}", m_pid, trimWhitespace(line));
            m_errorLines += line + '\n';
        } else if (level == "warning") {
            logWarning("Worker: {}", message);
        } else {
            logInfo("Worker: {}", message);
        }
    }
    if (m_errorLines.size() > kMaxErrorOutputBytes)
        m_errorLines.erase(0, m_errorLines.size() - kMaxErrorOutputBytes);
}

void Subprocess::pollWaitStatus()
{
    // waitpid() fails if SIGCHLD is ignored and the child has exited.
    if (int status = 0; !m_waitStatus && ::waitpid(m_pid, &status, WNOHANG) != 0)
        m_waitStatus = status;
}

void Subprocess::closeDescriptors()
{
    closeInput();
    closeDescriptor(m_outputFd);
    closeDescriptor(m_errorFd);
}

} // namespace placelens::worker
