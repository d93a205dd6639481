#pragma once

#include "core/cost/calibration.h"

#include <filesystem>
#include <string>

namespace placelens {

/// Replaces the file at `path` atomically. `machineDescription` is a human-readable label.
void writeCalibration(const std::filesystem::path& path, const Calibration& calibration,
                      const std::string& machineDescription);

/// Throws if the file at `path` is malformed, or has another format or a newer version.
Calibration readCalibration(const std::filesystem::path& path);

} // namespace placelens
