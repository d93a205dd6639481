#pragma once

#include "backends/onnxruntime/profile/ort_trace.h"
#include "backends/runtime/gpu_device.h"
#include "core/placement/plan.h"
#include "core/profile/profile.h"

namespace placelens::ort {

/// Returns the accelerator if any op ran on it, else Device::Cpu.
Device findMainDevice(const std::vector<OrtRun>& runs);

/// Attributes the times in `runs` to the fused ops and transfers of `plan`. Throws if `runs` is from a different model.
/// The first assumption names the source of the times. An op with only a launch time is in Profile::nodeDevices alone.
Profile importOrtProfile(std::vector<OrtRun> runs, const Graph& graph, const Plan& plan);

} // namespace placelens::ort
