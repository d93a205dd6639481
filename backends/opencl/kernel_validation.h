#pragma once

#include "backends/runtime/backend.h"

namespace placelens::opencl {

/// Runs `kernel` on the device and `fusedOp` on the CPU, with the same seeded inputs. Throws KernelFault if the launch
/// fails or the results differ. Returns false instead if they differ and a constant is NaN or near overflow. The
/// results then depend on the summation order and on how padding is applied, so `kernel` may be correct.
bool validateKernelAgainstCpu(const std::shared_ptr<const Graph>& graph, const FusedOp& fusedOp, const Kernel& kernel,
                              Backend& deviceBackend);

/// Runs a GEMM's or a convolution's kernel once on uninitialized buffers. Throws KernelFault if the launch fails.
void checkLaunch(const Kernel& kernel, Backend& deviceBackend);

} // namespace placelens::opencl
