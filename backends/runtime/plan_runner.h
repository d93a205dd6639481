#pragma once

#include "core/base/progress.h"
#include "core/model/runtime_shapes.h"
#include "core/placement/plan.h"
#include "core/profile/profile.h"
#include "core/profile/run_options.h"

namespace placelens {

/// Executes plans of one graph in one runtime. Caches prepared kernels, so a run after a pin change is cheaper than the
/// first run. Not thread-safe.
class PlanRunner
{
public:
    virtual ~PlanRunner() = default;

    /// The value of condition::kRuntime for the times that profilePlan() returns.
    virtual std::string getRuntimeName() const = 0;

    /// Compiles and validates the kernels of `plan` without running the model.
    virtual void prepare(const Plan& plan, const ProgressCallback& progress) = 0;

    /// Runs `plan` once, and records the data-dependent shapes, branches and trip counts.
    virtual RuntimeShapes observeSizes(const Plan& plan, const RunOptions& options,
                                       const ProgressCallback& progress) = 0;

    /// Prepares `plan` and its inputs, and returns a function that runs it once, to completion. The function must not
    /// outlive this runner or `plan`.
    virtual std::function<void()> prepareRun(const Plan& plan, const RunOptions& options,
                                             const ProgressCallback& progress) = 0;

    /// Times `plan` end to end and per fused op, then verifies and saves the outputs as `options` requests. Throws
    /// ShapeMismatchError if the sizes of this run differ from those that the graph recorded in an earlier run.
    virtual Profile profilePlan(const Plan& plan, const RunOptions& options, const ProgressCallback& progress) = 0;
};

} // namespace placelens
