#pragma once

#include "backends/opencl/tuning/tile_selection.h"
#include "core/base/error.h"

#include <string>

namespace placelens::opencl {

/// A kernel does not compile, exceeds its work-group limit, fails at launch or fails output validation.
class KernelFault : public Error
{
public:
    using Error::Error;

    KernelFailure getFailure() const { return {what(), maxGroupSize}; }

    KernelFault setMaxGroupSize(int size) &&
    {
        maxGroupSize = size;
        return std::move(*this);
    }

    KernelFault markTransient() &&
    {
        isTransient = true;
        return std::move(*this);
    }

    int maxGroupSize = 0;     // See KernelFailure::maxGroupSize.
    bool isTransient = false; // Possibly caused by another process on the device, so the fault is not persisted.
};

/// Identifies the device, its driver and the kernel sources. Cached results are valid for one identity only.
const std::string& getDeviceIdentity();

} // namespace placelens::opencl
