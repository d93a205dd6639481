#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/cpu/cpu_plan.h"
#include "backends/runtime/memory.h"
#include "backends/runtime/program.h"
#include "core/cost/calibration.h"

namespace placelens::cpu {

/// Read between the runs of a small network, to evict the CPU caches as a larger model's other weights would.
class CacheEvictionBuffer
{
public:
    static constexpr double kMaxBytes = 256 << 20;

    void read(double byteCount);

private:
    std::shared_ptr<void> m_memory = allocatePages(static_cast<std::size_t>(kMaxBytes));
    std::size_t m_initializedWordCount = 0;
};

/// A network on the CPU backend, prepared once and timed per fused op.
class NetworkTimer
{
public:
    NetworkTimer(const std::shared_ptr<const Graph>& graph, const CpuOptions& options,
                 const ProgressCallback& progress);

    double getWeightBytes() const { return m_weightBytes; }

    /// Times the kernels as part of a model of `modelWeightBytes`, for about `duration` and at least three runs.
    std::vector<KernelSample> measureKernels(double modelWeightBytes, CacheEvictionBuffer& evictionBuffer,
                                             Microseconds duration);

private:
    std::vector<Microseconds> timeEachFusedOp();

    CpuPlan m_cpuPlan;
    KernelCache m_kernels;
    Program m_program;
    double m_weightBytes;
    /// Indexed by fused op. Empty where the op's time is not that of a single kernel.
    std::vector<std::optional<CostFeatures>> m_costFeatures;
};

} // namespace placelens::cpu
