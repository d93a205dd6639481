#pragma once

#include "backends/runtime/host_backend.h"
#include "backends/runtime/plan_runner.h"

namespace placelens {

class KernelCache;

/// The PlanRunner for PlaceLens's own backends, on this machine.
class Executor : public PlanRunner
{
public:
    /// `createAccelerator` is required only for plans that use an accelerator.
    Executor(std::shared_ptr<const Graph> graph, std::unique_ptr<HostBackend> hostBackend,
             BackendFactory createAccelerator = {});
    ~Executor() override;

    std::string getRuntimeName() const override;
    void prepare(const Plan& plan, const ProgressCallback& progress) override;
    RuntimeShapes observeSizes(const Plan& plan, const RunOptions& options, const ProgressCallback& progress) override;
    std::function<void()> prepareRun(const Plan& plan, const RunOptions& options,
                                     const ProgressCallback& progress) override;
    Profile profilePlan(const Plan& plan, const RunOptions& options, const ProgressCallback& progress) override;

    /// Runs `plan` once. `inputs` and the result are in the order of Graph::inputs and Graph::outputs. An output that
    /// is not a numeric tensor, such as a sequence, is Tensor().
    std::vector<Tensor> computeOutputs(const Plan& plan, std::span<const Tensor> inputs);

private:
    std::unique_ptr<KernelCache> m_baselineKernels; // See HostBackend::createF32Baseline().
    std::unique_ptr<KernelCache> m_kernels;
};

} // namespace placelens
