#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/runtime/backend.h"

namespace placelens::ibm_z {

/// Emulates the numerics of IBM's NNPA, but not its performance. Tensors are stored stickified in DLFLOAT16. Each fused
/// op unsticks its inputs, runs the CPU kernels in f32, and sticks its outputs.
std::unique_ptr<Backend> makeBackend(std::shared_ptr<const Graph> graph, const cpu::CpuOptions& options);

} // namespace placelens::ibm_z
