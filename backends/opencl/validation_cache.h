#pragma once

#include "backends/opencl/lowering.h"
#include "backends/opencl/programs.h"

namespace placelens::opencl {

// The results of validation against the CPU for this device and driver, stored in the user's cache directory. A pass
// applies to the validated sizes only, and a fault to the programs at any size.

bool hasPassedValidation(const LoweredOp& loweredOp);
void recordValidationPass(const LoweredOp& loweredOp);
void recordFault(const LoweredOp& loweredOp, const KernelFault& fault);

/// A snapshot, taken at construction, of the kernel faults that any process has recorded.
class KnownFaults
{
public:
    KnownFaults();

    /// Returns null if `loweredOp` has no recorded fault.
    const KernelFailure* findFault(const LoweredOp& loweredOp) const;
    /// Like Lowering::lowerSteps, but skips tiles with a recorded fault. The result is faulty only if no tile remains.
    std::expected<LoweredOp, Rejection> lowerStepsWithFallback(const Lowering& lowering,
                                                               std::span<const Node> steps) const;
    std::size_t size() const { return m_faultsByDigest.size(); }

private:
    std::map<std::string, KernelFailure> m_faultsByDigest;
};

} // namespace placelens::opencl
