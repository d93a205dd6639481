#pragma once

#include <functional>
#include <iosfwd>
#include <string_view>

// The server side of the protocol in worker_protocol.h.

namespace placelens::worker {

/// Writes `line`, which includes its newline, without buffering.
using LineWriter = std::function<void(std::string_view line)>;

/// Sends the hello, then executes the jobs in `jobStream` in order. End of file does not cancel a job that was already
/// sent: to cancel, kill the process or close its reply stream.
void serveJobs(std::istream& jobStream, const LineWriter& writeLine);

/// Writes all of `bytes` to the blocking descriptor `fd`. Throws Error on failure.
void writeToStream(int fd, std::string_view bytes);

/// Exits with status 1 and without unwinding, because a job that is blocked in a kernel or a driver never calls its
/// ProgressCallback. Removes the temporary files and directories first, as a termination signal does.
[[noreturn]] void exitWorker();

/// Reserves this process's standard output for the returned thread-safe writer, and redirects anything else that is
/// printed there to standard error. Calls exitWorker() as soon as the reader closes the stream. Call at most once.
LineWriter acquireReplyStream();

} // namespace placelens::worker
