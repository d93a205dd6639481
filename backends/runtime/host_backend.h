#pragma once

#include "backends/runtime/backend.h"
#include "backends/runtime/reference_runtime.h"

namespace placelens {

/// The backend of Device::Cpu. Every plan has a host backend, which supports every op.
class HostBackend : public Backend
{
public:
    /// Configures the calling thread's thread pool. Called before a plan's kernels are prepared or run on that thread.
    virtual void configureThreadPool() const = 0;

    /// Creates a backend for the same graph that computes in plain f32, against which approximations are measured.
    virtual std::unique_ptr<HostBackend> createF32Baseline() const = 0;

    /// The runtime that executes the ops for which this backend has no kernel.
    virtual const ReferenceRuntime& getReferenceRuntime() const = 0;
};

/// Creates the accelerator's backend. Called on first use, so that a plan with only CPU ops starts no driver.
using BackendFactory = std::function<std::unique_ptr<Backend>()>;

} // namespace placelens
