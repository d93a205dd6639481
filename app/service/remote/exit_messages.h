#pragma once

#include "core/report/request.h"

#include <string>
#include <string_view>

// User-facing messages for a subprocess that ended unexpectedly. Each `waitStatus` is from waitpid().

namespace placelens::worker {

/// Returns the end of `errorOutput` as one printable line with a leading space, or an empty string.
std::string formatErrorOutput(std::string_view errorOutput);

/// For an ssh that ended before the remote command started.
std::string describeLoginFailure(const std::string& host, int waitStatus, std::string_view errorOutput);

/// For a worker that ended during `stage` of a job for `request`.
std::string describeWorkerExit(const Request& request, std::string_view stage, int waitStatus,
                               std::string_view errorOutput);

} // namespace placelens::worker
