#pragma once

#include "backends/opencl/api.h"
#include "core/base/time.h"

#include <optional>

namespace placelens::opencl {

/// Whether the events of `queue` have timestamps. Some drivers, such as Rusticl, report constants instead.
bool hasEventTimestamps(const cl::CommandQueue& queue);

/// Times the commands of a kernel's latest run. The interval starts when the device becomes idle, and so includes the
/// launch overhead: the times of consecutive kernels sum to their total latency.
///
/// If events have no timestamps, stop() waits for the commands and reads the host clock.
class Stopwatch
{
public:
    void start();
    /// Returns the event to pass to the next enqueued command.
    cl::Event* addEvent() { return &m_events.emplace_back(); }
    void stop();

    Microseconds awaitTime() const;

private:
    cl::Event m_previousEvent;
    cl::vector<cl::Event> m_events;
    std::chrono::steady_clock::time_point m_hostStart;
    std::optional<Microseconds> m_hostTime;
};

} // namespace placelens::opencl
