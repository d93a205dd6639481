#pragma once

#include "app/service/worker_protocol.h"
#include "app/service/workspace.h"

namespace placelens::worker {

/// Executes `job` in this process, and returns its final reply.
Reply executeTask(Workspace& workspace, const Job& job, const ProgressCallback& progress);

} // namespace placelens::worker
