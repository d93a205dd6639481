#pragma once

#include "backends/cpu/contention.h"
#include "backends/cpu/cost/host_costs.h"
#include "backends/cpu/cpu_options.h"
#include "backends/runtime/calibrator.h"
#include "core/base/progress.h"

#include <cstdint>
#include <limits>
#include <string>

namespace placelens::cpu {

struct CalibrationLimits
{
    std::size_t maxNetworkCount = std::numeric_limits<std::size_t>::max();
    std::optional<Microseconds> timeout; // No network starts after the timeout. The default depends on the effort.
    std::function<bool(int threadCount)> isContended = areCoresContended;
};

/// Times the CPU backend on synthetic networks. Under core contention, a quick calibration extrapolates from
/// single-threaded times, and a full calibration throws Error.
Calibration calibrateCpu(const CpuOptions& options, CalibrationEffort effort, const ProgressCallback& progress,
                         const CalibrationLimits& limits = {});

HostKernels getHostKernels(const CpuOptions& options);

/// Returns the calibration key, for example "AMD EPYC (family 26, model 2), 2 threads, f32, oneDNN 3.13.0".
std::string describeMachine(const CpuOptions& options);

} // namespace placelens::cpu
