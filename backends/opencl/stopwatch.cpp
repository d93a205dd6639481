#include "backends/opencl/stopwatch.h"

#include "backends/opencl/devices.h"

#include <algorithm>
#include <atomic>

namespace placelens::opencl {
namespace {

/// Set if the driver has timestamps for the transfer in hasEventTimestamps, but not for kernels. Detected in warm-up.
std::atomic<bool> hasSeenUntimedEvent = false;

cl::Event& getLatestEvent()
{
    thread_local auto* event = new cl::Event(); // Leaked: the driver may be unloaded first.
    return *event;
}

/// `event` must be complete.
bool hasTimestamps(const cl::Event& event)
{
    constexpr cl_ulong kMinCommandNanoseconds = 10; // Some drivers report 0, 1, 2 and 3 for a command's four states.
    cl_ulong queuedTime = 0;
    cl_ulong endTime = 0;
    return clGetEventProfilingInfo(event(), CL_PROFILING_COMMAND_QUEUED, sizeof queuedTime, &queuedTime, nullptr) ==
               CL_SUCCESS &&
           clGetEventProfilingInfo(event(), CL_PROFILING_COMMAND_END, sizeof endTime, &endTime, nullptr) ==
               CL_SUCCESS &&
           endTime >= queuedTime + kMinCommandNanoseconds;
}

} // namespace

bool hasEventTimestamps(const cl::CommandQueue& queue)
{
    const std::vector<std::byte> bytes(std::size_t{1} << 20);
    const cl::Buffer buffer(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, bytes.size());
    cl::Event event;
    queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes.size(), bytes.data(), nullptr, &event);
    event.wait();
    return hasTimestamps(event);
}

void Stopwatch::start()
{
    m_previousEvent = getLatestEvent();
    m_events.clear();
    m_hostTime.reset();
    m_hostStart = std::chrono::steady_clock::now();
}

void Stopwatch::stop()
{
    getLatestEvent() = m_events.back();
    if (requireDevice().hasEventTimestamps && !hasSeenUntimedEvent)
        return;
    cl::Event::waitForEvents(m_events);
    m_hostTime = std::chrono::steady_clock::now() - m_hostStart;
}

Microseconds Stopwatch::awaitTime() const
{
    if (m_hostTime)
        return *m_hostTime;
    cl::Event::waitForEvents(m_events);
    if (!hasTimestamps(m_events.back())) {
        hasSeenUntimedEvent = true;
        return std::chrono::steady_clock::now() - m_hostStart;
    }
    cl_ulong startTime = m_events.front().getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>();
    if (m_previousEvent())
        startTime = std::max(startTime, m_previousEvent.getProfilingInfo<CL_PROFILING_COMMAND_END>());
    const cl_ulong endTime = m_events.back().getProfilingInfo<CL_PROFILING_COMMAND_END>();
    return std::chrono::nanoseconds(std::max(endTime, startTime) - startTime);
}

} // namespace placelens::opencl
