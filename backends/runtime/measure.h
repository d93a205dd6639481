#pragma once

#include "backends/runtime/program.h"
#include "core/profile/profile.h"

namespace placelens {

/// Runs all steps, and waits for the device.
void runToCompletion(Program& program);

/// Warms up, then alternates runs timed end to end with runs timed per step, `repeatCount` of each. If `repeatCount` is
/// 0, the count is derived from the run time. Drops and repeats disturbed runs, and says so in Profile::assumptions.
Profile measureTimes(Program& program, const Plan& plan, int repeatCount, const ProgressCallback& progress);

/// Runs `program` once in lockstep with the same fused ops from `f32Kernels`, and adds their differences to `profile`.
void measureNumerics(Program& program, const Plan& plan, KernelCache& f32Kernels, std::span<const Tensor> inputs,
                     Profile& profile, const ProgressCallback& progress);

} // namespace placelens
