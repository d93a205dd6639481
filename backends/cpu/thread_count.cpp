#include "backends/cpu/thread_count.h"

#include "core/base/text.h"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace placelens::cpu {
namespace {

bool hasCpuController(std::string_view controllers)
{
    return std::ranges::contains(splitAndTrim(controllers, ','), "cpu");
}

/// This process's path in the v2 hierarchy, or in the v1 hierarchy that has the cpu controller.
std::filesystem::path readCgroupPath(const std::filesystem::path& root, bool isVersion2)
{
    std::ifstream file(root / "proc/self/cgroup");
    for (std::string id, controllers, path;
         std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
        if (isVersion2 ? controllers.empty() : hasCpuController(controllers))
            return path;
    }
    return {};
}

/// Empty where the quota is "max" (v2) or -1 (v1), or the controller is not enabled.
std::optional<double> readCgroupQuota(const std::filesystem::path& directory, bool isVersion2)
{
    double quota = 0;
    double period = 0;
    if (isVersion2) {
        std::ifstream(directory / "cpu.max") >> quota >> period;
    } else {
        std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
        std::ifstream(directory / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

int computeDefaultThreadCount()
{
    int threadCount = omp_get_num_procs();
    // Rounded down, because spinning threads would exhaust a fractional quota and be throttled.
    if (const auto quota = readCpuQuota("/"))
        threadCount = static_cast<int>(std::clamp<double>(*quota, 1, threadCount));
    // OMP_NUM_THREADS may list one count for each nesting level.
    const char* environmentValue = std::getenv("OMP_NUM_THREADS");
    const auto threadLimit = environmentValue && *environmentValue
                                 ? parseNumber<int>(splitAndTrim(environmentValue, ',').front())
                                 : std::nullopt;
    return threadLimit > 0 ? std::min(threadCount, *threadLimit) : threadCount;
}

} // namespace

int resolveThreadCount(int requestedCount)
{
    static const int defaultCount = computeDefaultThreadCount();
    return std::min(requestedCount > 0 ? requestedCount : defaultCount, omp_get_thread_limit());
}

std::optional<double> readCpuQuota(const std::filesystem::path& root)
{
    std::optional<double> minQuota;
    std::ifstream mounts(root / "proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
        // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
        const std::vector<std::string_view> fields = splitAndTrim(line, ' ');
        const std::string_view type = fields.size() < 10 ? "" : fields[fields.size() - 3];
        const bool isVersion2 = type == "cgroup2";
        if (!isVersion2 && (type != "cgroup" || !hasCpuController(fields.back())))
            continue;
        std::filesystem::path directory = root / fields[4].substr(1);
        const auto relativePath = "." / readCgroupPath(root, isVersion2).lexically_relative(fields[3]);
        for (const std::filesystem::path& component : relativePath) {
            directory /= component;
            if (const auto quota = readCgroupQuota(directory, isVersion2))
                minQuota = std::min(minQuota.value_or(*quota), *quota);
        }
    }
    return minQuota;
}

} // namespace placelens::cpu
