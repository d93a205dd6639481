#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/opencl/tuning/tile_selection.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/kernel_cache.h"

namespace placelens::test {

/// A kernel cache whose accelerator is the emulated NNPA.
KernelCache makeKernelCache(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options = {});

/// An executor whose accelerator is the emulated NNPA.
Executor makeExecutor(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options = {});

/// An executor whose accelerator is the local OpenCL device.
Executor makeExecutor(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options,
                      const opencl::GpuSetup& setup);

} // namespace placelens::test
