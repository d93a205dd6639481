#pragma once

#include "app/service/target.h"

#include <functional>

namespace placelens {

/// Calls runQuickCalibrations in another process, so that a crash in a kernel or driver throws an Error in the caller.
using QuickCalibrator = std::function<void(const Request&, const ProgressCallback&)>;

/// Loads the calibrations of `target`, which `request` names. A missing calibration is measured by `calibrator`, or in
/// this process if `calibrator` is empty.
void loadCalibrations(const Target& target, const Request& request, const QuickCalibrator& calibrator,
                      const ProgressCallback& progress);

/// Runs and stores the quick calibrations that `request.target` lacks.
void runQuickCalibrations(const Request& request, const ProgressCallback& progress);

/// Runs and stores a full calibration of each device of `request.target`, or of this machine's CPU if the target is not
/// local. Returns a summary for the user.
std::string calibrateLocalMachine(const Request& request, const ProgressCallback& progress);

} // namespace placelens
