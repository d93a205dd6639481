#include "app/service/remote/heartbeat.h"
#include "app/service/worker.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/temporary_directory.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>

namespace placelens::worker {
namespace {

std::atomic<int> signalPipeWriteFd = -1;

void removeTemporaryFiles()
{
    TemporaryDirectory::removeAllBeforeExit();
    removePendingTemporaryFile();
}

void forwardSignalToPipe(int signalNumber)
{
    const int savedErrno = errno;
    std::ignore = ::write(signalPipeWriteFd, &signalNumber, sizeof(signalNumber));
    errno = savedErrno;
}

/// Returns a descriptor from which the number of each termination signal can be read. A handler cannot remove a
/// directory, because that is not async-signal-safe.
int redirectTerminationSignals()
{
    std::array<int, 2> pipeFds{};
    if (::pipe2(pipeFds.data(), O_CLOEXEC | O_NONBLOCK) != 0)
        throw Error("cannot create the signal pipe: {}.", std::generic_category().message(errno));
    signalPipeWriteFd = pipeFds[1];
    for (const int signalNumber : {SIGINT, SIGTERM, SIGHUP}) {
        if (std::signal(signalNumber, forwardSignalToPipe) == SIG_IGN)
            std::signal(signalNumber, SIG_IGN);
    }
    return pipeFds[0];
}

void exitOnHangupOrSignal(int replyFd, int signalFd)
{
    // POLLERR and POLLHUP are always reported.
    std::array<pollfd, 2> pollRequests{{{.fd = replyFd}, {.fd = signalFd, .events = POLLIN}}};
    while (::poll(pollRequests.data(), pollRequests.size(), -1) < 0) {
        if (errno != EINTR)
            return;
    }
    int signalNumber = 0;
    if (::read(signalFd, &signalNumber, sizeof(signalNumber)) <= 0)
        exitWorker();
    removeTemporaryFiles();
    std::signal(signalNumber, SIG_DFL);
    std::raise(signalNumber); // The client reports the signal from the wait status.
    std::_Exit(EXIT_FAILURE);
}

} // namespace

void writeToStream(int fd, std::string_view bytes)
{
    while (!bytes.empty()) {
        const ssize_t byteCount = ::write(fd, bytes.data(), bytes.size());
        if (byteCount >= 0)
            bytes.remove_prefix(static_cast<std::size_t>(byteCount));
        else if (errno != EINTR)
            throw Error("cannot write to the worker's stream: {}.", std::generic_category().message(errno));
    }
}

void exitWorker()
{
    removeTemporaryFiles();
    std::_Exit(EXIT_FAILURE);
}

LineWriter acquireReplyStream()
{
    // Close-on-exec, so that a driver's subprocess cannot keep the stream open after this process exits.
    const int replyFd = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (replyFd < 0 || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        throw Error("cannot redirect standard output to standard error: {}.", std::generic_category().message(errno));
    std::signal(SIGPIPE, SIG_IGN); // The exit status is then the same whether write() or poll() detects the hangup.
    std::thread(exitOnHangupOrSignal, replyFd, redirectTerminationSignals()).detach();
    LineWriter writeLine = [replyFd, mutex = std::make_shared<std::mutex>()](std::string_view line) {
        const std::scoped_lock lock(*mutex);
        writeToStream(replyFd, line);
    };
    startWorkerHeartbeat(writeLine);
    return writeLine;
}

} // namespace placelens::worker
