#include "backends/opencl/tuning/local_setup.h"

#include "backends/opencl/devices.h"
#include "backends/opencl/tuning/tuning_store.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace placelens::opencl {
namespace {

std::string getLocalTuningName()
{
    const DeviceInfo& device = requireDevice();
    return device.isGpu ? selectTuningTargetName(device.vendor, device.name) : std::string(kDefaultTuningTargetName);
}

} // namespace

GpuSetup makeLocalGpuSetup(const std::string& tuningTargetName, std::vector<std::string>& notices)
{
    return {&getTuningTarget(tuningTargetName.empty() ? getLocalTuningName() : tuningTargetName, notices),
            requireDevice().limits, tuningTargetName.empty() ? loadTunedRows(notices) : std::vector<TunedRow>()};
}

GpuSetup clampToLocalDevice(GpuSetup setup)
{
    const GpuLimits& localLimits = requireDevice().limits;
    for (const auto limit : {&GpuLimits::maxGroupSize, &GpuLimits::localMemoryBytes, &GpuLimits::maxImageSize})
        setup.limits.*limit = std::min(setup.limits.*limit, localLimits.*limit);
    return setup;
}

std::string describeTiles(const GpuSetup& setup)
{
    std::string tunedRowsText;
    for (const TunedRow& row : setup.tunedRows)
        tunedRowsText += formatGemmShape(row.shape) + formatGemmTile(row.bestTile);
    return setup.tuningTarget->name +
           (tunedRowsText.empty() ? "" : " with tuned tiles " + computeDigest(tunedRowsText).substr(0, 8));
}

std::string describeOpenClDevice()
{
    const auto& device = getBestDevice();
    if (!device)
        return fmt::format(
            "There is no OpenCL device: {}. So the target opencl is unavailable, and plans for other "
            "GPUs can be made but not run. Install your GPU's driver, or PoCL (pocl-opencl-icd) to try it on the CPU.",
            device.error());
    std::string text =
        fmt::format("The OpenCL device is {}, with {}, on {}. Its tuning target is {}.", device->getLabel(),
                    formatBytes(device->memoryBytes), device->driver, getLocalTuningName());
    for (const std::string& message : describeUnusableGpus())
        text += ' ' + message;
    return text;
}

} // namespace placelens::opencl
