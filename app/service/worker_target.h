#pragma once

#include "app/service/target.h"
#include "app/service/worker_connection.h"

namespace placelens {

/// Like loadInitializedTarget, but the devices and costs of a local target come from a worker: on `request.host`, or
/// with `request.runtime` loaded. Only the solver then runs in this process, so a pin needs no round trip.
std::shared_ptr<const Target> loadWorkerTarget(const Request& request, std::shared_ptr<worker::Connection> connection,
                                               const ProgressCallback& progress);

/// The result of Task::DescribeTarget. The calibrations of `target` must be loaded.
std::string encodeTargetDescription(const Target& target);

} // namespace placelens
