#pragma once

#include "backends/opencl/gpu_limits.h"

#include <cstdint>
#include <expected>
#include <string>
#include <vector>

namespace placelens::opencl {

struct DeviceInfo
{
    std::string name;
    std::string vendor;
    std::string driver; // The platform and its version.
    bool isGpu = false;
    GpuLimits limits;
    std::int64_t memoryBytes = 0;
    bool hasEventTimestamps = true; // If false, commands are timed on the host.

    /// Returns `name`, with a suffix if the device is not a GPU, for example "cpu-znver5 (a CPU, not a GPU)".
    std::string getLabel() const;
};

/// The highest-ranked OpenCL device that can create a context, or an error message. The first call loads the drivers.
const std::expected<DeviceInfo, std::string>& getBestDevice();

/// Like getBestDevice(), but throws Error if there is no device.
const DeviceInfo& requireDevice();

/// Whether getBestDevice() is a GPU. Loads no driver unless the user has installed or selected one.
bool hasHardwareGpu();

/// One message for each GPU that ranks above getBestDevice() but cannot create a context. Loads drivers only when
/// hasHardwareGpu() does.
std::vector<std::string> describeUnusableGpus();

} // namespace placelens::opencl
