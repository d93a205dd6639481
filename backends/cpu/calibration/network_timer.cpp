#include "backends/cpu/calibration/network_timer.h"

#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/runtime/inputs.h"
#include "core/profile/timing.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace placelens::cpu {
namespace {

std::optional<CostFeatures> findSampleCostFeatures(const Graph& graph, const FusedOp& fusedOp,
                                                   const HostKernels& kernels, const HostLayouts& layouts)
{
    const auto steps = getSteps(graph, fusedOp);
    auto features =
        computeHostCostFeatures(graph, steps, fusedOp.fusion ? fusedOp.fusion->pattern : "", kernels, layouts);
    if (!features || (isComputeBound(features->family) && !kernels.supportsSteps(graph, steps)))
        return std::nullopt;
    const std::vector<Reorder> reorders = layouts.collectReorders(graph, steps);
    if (reorders.size() == 1 && features->family == KernelFamily::View)
        return computeReorderFeatures(graph, reorders.front());
    return reorders.empty() ? features : std::nullopt;
}

} // namespace

void CacheEvictionBuffer::read(double byteCount)
{
    constexpr std::size_t kWordsPerCacheLine = 8;
    auto* words = static_cast<std::uint64_t*>(m_memory.get());
    const auto wordCount = static_cast<std::size_t>(std::clamp(byteCount, 0.0, kMaxBytes)) / sizeof(std::uint64_t);
    if (wordCount > m_initializedWordCount) // Unwritten pages all map to the shared zero page.
        std::fill(words + std::exchange(m_initializedWordCount, wordCount), words + wordCount, 1);
    const volatile std::uint64_t* volatileWords = words;
#pragma omp parallel for schedule(static)
    for (std::size_t wordIndex = 0; wordIndex < wordCount; wordIndex += kWordsPerCacheLine)
        static_cast<void>(volatileWords[wordIndex]);
}

NetworkTimer::NetworkTimer(const std::shared_ptr<const Graph>& graph, const CpuOptions& options,
                           const ProgressCallback& progress)
    : m_cpuPlan(*graph, options.isFusionEnabled)
    , m_kernels(graph, makeCpuBackend(graph, options))
    , m_program(m_kernels, m_cpuPlan.plan, generateInputs(*graph).tensors, progress)
    , m_weightBytes(computeModelWeightBytes(*graph, getHostKernels(options)))
{
    const HostLayouts layouts(*graph, options.isFusionEnabled);
    for (const FusedOp& fusedOp : m_cpuPlan.plan.fusedOps)
        m_costFeatures.push_back(findSampleCostFeatures(*graph, fusedOp, getHostKernels(options), layouts));
    m_program.runAllSteps(); // Faults in every page.
}

std::vector<Microseconds> NetworkTimer::timeEachFusedOp()
{
    std::vector<Microseconds> times(m_costFeatures.size());
    auto previousTime = std::chrono::steady_clock::now();
    for (std::size_t opIndex = 0; opIndex < times.size(); ++opIndex) {
        m_program.runStep(opIndex);
        const auto currentTime = std::chrono::steady_clock::now();
        times[opIndex] = currentTime - std::exchange(previousTime, currentTime);
    }
    return times;
}

std::vector<KernelSample> NetworkTimer::measureKernels(double modelWeightBytes, CacheEvictionBuffer& evictionBuffer,
                                                       Microseconds duration)
{
    constexpr std::size_t kMinRunCount = 3;
    constexpr std::size_t kMaxRunCount = 200;
    std::vector<std::vector<Microseconds>> runs;
    const auto startTime = std::chrono::steady_clock::now();
    while (runs.size() < kMinRunCount ||
           (runs.size() < kMaxRunCount && std::chrono::steady_clock::now() - startTime < duration)) {
        evictionBuffer.read(modelWeightBytes - m_weightBytes);
        runs.push_back(timeEachFusedOp());
    }
    // The CPU caches need many runs to reach a steady state.
    const auto steadyStateRuns = std::span(runs).last(std::max(kMinRunCount, runs.size() / 2));

    std::vector<KernelSample> samples;
    for (std::size_t opIndex = 0; opIndex < m_costFeatures.size(); ++opIndex) {
        if (!m_costFeatures[opIndex])
            continue;
        const auto times = steadyStateRuns | std::views::transform([&](const auto& run) { return run[opIndex]; });
        samples.push_back({*m_costFeatures[opIndex], summarizeSamples({times.begin(), times.end()}).median});
        samples.back().features.modelWeightBytes = std::max(modelWeightBytes, m_weightBytes);
    }
    return samples;
}

} // namespace placelens::cpu
