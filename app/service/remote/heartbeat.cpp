#include "app/service/remote/heartbeat.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <thread>

namespace placelens::worker {
namespace {

/// Runs in its own thread, because the main thread does not read its input during a job.
[[noreturn]] void forwardInputUntilTimeout(int sourceFd, int destinationFd, std::chrono::milliseconds timeout)
try {
    std::array<char, 1 << 16> buffer{};
    while (true) {
        pollfd request{.fd = sourceFd, .events = POLLIN};
        const int readyCount = ::poll(&request, 1, static_cast<int>(timeout.count()));
        const ssize_t byteCount = readyCount > 0 ? ::read(sourceFd, buffer.data(), buffer.size()) : readyCount;
        if (byteCount > 0)
            writeToStream(destinationFd, {buffer.data(), static_cast<std::size_t>(byteCount)});
        else if (byteCount == 0 || errno != EINTR)
            exitWorker();
    }
} catch (const Error&) {
    exitWorker();
}

[[noreturn]] void sendWorkerHeartbeats(const LineWriter& writeLine, std::chrono::milliseconds interval)
try {
    while (true) {
        std::this_thread::sleep_for(interval);
        writeLine("\n");
    }
} catch (const Error&) {
    exitWorker();
}

} // namespace

void startWorkerHeartbeat(const LineWriter& writeLine)
{
    const char* timeoutText = std::getenv(kHeartbeatTimeoutVariable);
    const std::chrono::seconds timeout(timeoutText ? parseNumber<int>(timeoutText).value_or(0) : 0);
    if (timeout.count() <= 0)
        return;
    std::array<int, 2> pipeFds{};
    const int sourceFd = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (sourceFd < 0 || ::pipe2(pipeFds.data(), O_CLOEXEC) != 0 || ::dup2(pipeFds[0], STDIN_FILENO) < 0)
        throw Error("cannot redirect standard input: {}.", std::generic_category().message(errno));
    ::close(pipeFds[0]);
    std::thread(forwardInputUntilTimeout, sourceFd, pipeFds[1], timeout).detach();
    std::thread(sendWorkerHeartbeats, writeLine, getHeartbeatInterval(timeout)).detach();
}

} // namespace placelens::worker
