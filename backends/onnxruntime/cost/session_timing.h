#pragma once

#include "backends/onnxruntime/session/model_session.h"
#include "core/profile/timing.h"

namespace placelens::ort {

struct SessionTimes
{
    Timing residentRun;         // One of several queued runs whose inputs and outputs stay on the device.
    Microseconds downloadRun{}; // A run whose outputs are copied to the host, which waits for the device.
    Microseconds hostRun{};     // A run whose inputs are also copied from the host. Set only on request.
    bool isDisturbed = false;
};

/// Times a small model. A provider may return from a run before its device has finished, and the C API has no
/// synchronization that all providers implement. So a batch of runs ends with one that downloads its outputs, and the
/// time of such a run alone is subtracted.
SessionTimes timeSession(ModelSession& session, OrtValues inputs, bool timesHostRun = false);

} // namespace placelens::ort
