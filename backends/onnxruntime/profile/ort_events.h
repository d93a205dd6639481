#pragma once

#include "backends/onnxruntime/profile/ort_trace.h"

#include <map>

namespace placelens::ort {

struct TraceEvent
{
    double startTime = 0;
    double endTime = 0;
    double threadId = 0;
    OrtRun::Op op;
};

/// The events of a profile that hold times. Each list is sorted by start time.
struct TraceEvents
{
    using EventsByOpName = std::map<std::string, std::vector<TraceEvent>>;

    std::vector<TraceEvent> runs;
    std::vector<TraceEvent> ops;
    EventsByOpName kernels; // Device times on the host's clock.
    EventsByOpName shaders; // Device times on the device's clock.
};

/// Throws Error if `text` is malformed.
TraceEvents readTraceEvents(std::string_view text);

} // namespace placelens::ort
