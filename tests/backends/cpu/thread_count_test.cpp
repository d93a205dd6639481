#include "backends/cpu/thread_count.h"

#include "core/base/files.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

std::optional<double> readQuotaFromFiles(const std::map<std::string, std::string>& files)
{
    const auto root = makeScratchPath("");
    for (const auto& [path, text] : files) {
        std::filesystem::create_directories((root / path).parent_path());
        writeFileAtomically(root / path, text);
    }
    return cpu::readCpuQuota(root);
}

TEST(CpuQuotaTest, CgroupV2UsesMinimumAncestorQuota)
{
    std::map<std::string, std::string> files = {
        {"proc/self/cgroup", "0::/ci/job\n"},
        {"proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"},
        {"sys/fs/cgroup/ci/job/cpu.max", "max 100000\n"},
        {"sys/fs/cgroup/other/cpu.max", "1000 100000\n"}};
    EXPECT_EQ(readQuotaFromFiles(files), std::nullopt);
    files["sys/fs/cgroup/cpu.max"] = "800000 100000\n";
    EXPECT_EQ(readQuotaFromFiles(files), 8);
    files["sys/fs/cgroup/ci/cpu.max"] = "250000 100000\n";
    EXPECT_EQ(readQuotaFromFiles(files), 2.5);
}

TEST(CpuQuotaTest, CgroupV1ResolvesContainerMount)
{
    std::map<std::string, std::string> files = {
        {"proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/abc\n0::/\n"},
        {"proc/self/mountinfo",
         "37 36 0:33 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n"}};
    EXPECT_EQ(readQuotaFromFiles(files), std::nullopt);
    files["sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us"] = "150000\n";
    EXPECT_EQ(readQuotaFromFiles(files), 3);
}

} // namespace
} // namespace placelens::test
