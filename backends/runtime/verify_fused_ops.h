#pragma once

#include "backends/runtime/program.h"
#include "core/profile/profile.h"

namespace placelens {

/// Runs `program` step by step, and compares each fused op with ONNX Runtime on the same operands. If
/// profile.verification has failed, reports the first op that diverges. In a quantized model, whose output tolerance is
/// large, a diverging op also fails the verification. Otherwise does nothing.
void verifyFusedOps(Program& program, KernelCache& kernels, const Plan& plan, Profile& profile);

} // namespace placelens
