#include "backends/runtime/scheduler_monitor.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <sstream>

namespace placelens {

SchedulerMonitor::SchedulerMonitor(std::filesystem::path procDirectory)
    : m_procDirectory(std::move(procDirectory))
    , m_initialCoreTimes(readCoreTimes())
    , m_threadDelays(readThreadDelays())
{}

Microseconds SchedulerMonitor::takeRunQueueDelay()
{
    std::map<std::string, Microseconds> threadDelays = readThreadDelays();
    Microseconds maxDelay{};
    for (const auto& [threadId, delay] : threadDelays)
        maxDelay = std::max(maxDelay, delay - m_threadDelays[threadId]);
    m_threadDelays = std::move(threadDelays);
    return maxDelay;
}

bool SchedulerMonitor::hasExternalLoad() const
{
    constexpr double kMinCoreFraction = 0.2;
    const std::optional<CoreTimes> coreTimes = readCoreTimes();
    return coreTimes && m_initialCoreTimes &&
           coreTimes->externalTime - m_initialCoreTimes->externalTime - coreTimes->resolution >
               kMinCoreFraction * (coreTimes->elapsedTime - m_initialCoreTimes->elapsedTime);
}

std::map<std::string, Microseconds> SchedulerMonitor::readThreadDelays() const
{
    std::map<std::string, Microseconds> threadDelays;
    std::error_code errorCode;
    for (const auto& thread : std::filesystem::directory_iterator(m_procDirectory / "self/task", errorCode)) {
        std::int64_t runNanoseconds = 0;
        std::int64_t delayNanoseconds = 0;
        std::ifstream(thread.path() / "schedstat") >> runNanoseconds >> delayNanoseconds;
        if (runNanoseconds > 0)
            threadDelays[thread.path().filename()] = std::chrono::nanoseconds(delayNanoseconds);
    }
    // Without CONFIG_SCHED_INFO, each involuntary context switch counts as one short time slice.
    if (rusage usage{}; threadDelays.empty() && ::getrusage(RUSAGE_SELF, &usage) == 0)
        threadDelays["process"] = std::chrono::milliseconds(usage.ru_nivcsw);
    return threadDelays;
}

std::optional<SchedulerMonitor::CoreTimes> SchedulerMonitor::readCoreTimes() const
{
    cpu_set_t affinityMask{};
    ::sched_getaffinity(0, sizeof(affinityMask), &affinityMask);
    double coreCount = 0;
    double idleTickCount = 0;
    std::ifstream file(m_procDirectory / "stat");
    for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
        std::istringstream fields(line.substr(3));
        std::size_t coreIndex = 0;
        std::array<double, 5> tickCounts{};                  // user, nice, system, idle, iowait
        fields >> std::noskipws >> coreIndex >> std::skipws; // Fails on the total, whose label has no index.
        for (double& tickCount : tickCounts)
            fields >> tickCount;
        if (fields && CPU_ISSET(coreIndex, &affinityMask)) {
            ++coreCount;
            idleTickCount += tickCounts[3] + tickCounts[4];
        }
    }
    if (idleTickCount == 0)
        return std::nullopt;
    using Seconds = std::chrono::duration<double>;
    const Seconds tickDuration(1 / static_cast<double>(::sysconf(_SC_CLK_TCK)));
    const Seconds processTime(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    const Microseconds elapsedTime = std::chrono::steady_clock::now().time_since_epoch();
    return CoreTimes{elapsedTime, coreCount * elapsedTime - idleTickCount * tickDuration - processTime,
                     coreCount * tickDuration};
}

} // namespace placelens
