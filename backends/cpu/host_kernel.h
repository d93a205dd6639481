#pragma once

#include "backends/cpu/kernel_factory.h"
#include "core/placement/plan.h"

#include <set>

namespace placelens::cpu {

/// Builds one host kernel for `fusedOp`. Steps are fused where a kernel supports the pattern, and otherwise run
/// sequentially; unsupported steps fall back to the reference backend. The kernel's inputs are the distinct runtime
/// inputs of `fusedOp`, in `context.formats`. Outputs have the default format unless listed in `anyFormatOutputs`. The
/// device of `fusedOp` is ignored, so an emulator can wrap the kernel and modify weights through `context.getConstant`.
Kernel makeHostKernel(const KernelContext& context, const FusedOp& fusedOp,
                      const std::set<ValueId>& anyFormatOutputs = {});

} // namespace placelens::cpu
