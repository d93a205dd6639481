#pragma once

#include <filesystem>
#include <optional>

namespace placelens::cpu {

/// The number of threads that CPU kernels use for CpuOptions::threadCount. Zero selects the minimum of the CPU
/// affinity, the cgroup CPU quota and OMP_NUM_THREADS.
int resolveThreadCount(int requestedCount);

/// The lowest CPU quota of this process's cgroups (v1 and v2) and their ancestors, in CPUs. `root` is the directory
/// that contains proc/ and sys/.
std::optional<double> readCpuQuota(const std::filesystem::path& root);

} // namespace placelens::cpu
