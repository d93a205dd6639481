#pragma once

#include <cstdint>

namespace placelens::opencl {

/// The resource limits of a GPU.
struct GpuLimits
{
    std::int64_t maxGroupSize = 1;
    std::int64_t localMemoryBytes = 0;
    std::int64_t maxImageSize = 0; // In pixels, for width and height. 0 if images are unsupported.
    std::int64_t computeUnitCount = 1;
    bool isCpu = false; // Work-items run serially, so untiled kernels use a work-group size of 1.

    bool operator==(const GpuLimits&) const = default;
};

} // namespace placelens::opencl
