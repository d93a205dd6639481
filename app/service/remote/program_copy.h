#pragma once

#include "core/base/progress.h"

#include <string>

namespace placelens::worker {

/// The content hash of the files that installRemoteProgram() sends, which names their directory on a host.
std::string computeProgramId(const ProgressCallback& progress);

} // namespace placelens::worker
