#pragma once

#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/opencl/lowering.h"

namespace placelens::opencl {

/// The cost features that the cost model uses to estimate the device time of `loweredOp`.
CostFeatures computeDeviceCostFeatures(const Lowering& lowering, std::span<const Node> steps,
                                       const LoweredOp& loweredOp);

/// Times the kernels that `setup` selects, and host-device transfers, on synthetic ops.
Calibration calibrateDevice(const GpuSetup& setup, CalibrationEffort effort, const ProgressCallback& progress);

} // namespace placelens::opencl
