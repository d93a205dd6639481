#pragma once

#include "backends/opencl/tuning/tile_selection.h"

namespace placelens::opencl {

/// Returns the setup of the local OpenCL device. If `tuningTargetName` is empty, uses the stored tuned rows and then
/// the vendor's tuning target.
GpuSetup makeLocalGpuSetup(const std::string& tuningTargetName, std::vector<std::string>& notices);

/// Returns `setup` with its limits clamped to those of the local OpenCL device, which executes the plan.
GpuSetup clampToLocalDevice(GpuSetup setup);

/// Identifies the tuning target and the tuned rows of `setup`. Calibration file names contain the result.
std::string describeTiles(const GpuSetup& setup);

/// Describes the local OpenCL device, or the reason why there is none.
std::string describeOpenClDevice();

} // namespace placelens::opencl
