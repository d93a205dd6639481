#pragma once

#include "core/base/time.h"

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace placelens {

/// Observes how the operating system schedules this process. Reports no delay and no load if the kernel has no
/// counters.
class SchedulerMonitor
{
public:
    /// `procDirectory` is the mount point of procfs.
    explicit SchedulerMonitor(std::filesystem::path procDirectory = "/proc");
    virtual ~SchedulerMonitor() = default;

    /// The longest time that one thread was runnable but had no core, since the previous call or the construction.
    virtual Microseconds takeRunQueueDelay();

    /// Whether other processes have used a substantial part of one of this process's cores since the construction.
    /// False for an interval shorter than a few kernel ticks.
    virtual bool hasExternalLoad() const;

private:
    /// Cumulative times, summed over the cores in the affinity mask.
    struct CoreTimes
    {
        Microseconds elapsedTime{};
        Microseconds externalTime{}; // Neither idle nor used by this process. Only differences are meaningful.
        Microseconds resolution{};
    };

    std::map<std::string, Microseconds> readThreadDelays() const;
    std::optional<CoreTimes> readCoreTimes() const;

    std::filesystem::path m_procDirectory;
    std::optional<CoreTimes> m_initialCoreTimes;
    std::map<std::string, Microseconds> m_threadDelays; // By thread id.
};

} // namespace placelens
