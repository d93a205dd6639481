#include "tests/support/executors.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/ibm_z/emulator/nnpa_backend.h"
#include "backends/opencl/opencl_backend.h"

namespace placelens::test {

KernelCache makeKernelCache(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options)
{
    return {graph, cpu::makeCpuBackend(graph, options), [=] { return ibm_z::makeBackend(graph, options); }};
}

Executor makeExecutor(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options)
{
    return {graph, cpu::makeCpuBackend(graph, options), [=] { return ibm_z::makeBackend(graph, options); }};
}

Executor makeExecutor(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options,
                      const opencl::GpuSetup& setup)
{
    return {graph, cpu::makeCpuBackend(graph, options), [=] { return opencl::makeBackend(graph, setup); }};
}

} // namespace placelens::test
