#pragma once

#include "core/report/report.h"

#include <filesystem>

namespace placelens {

// Placement files, as the registered providers interpret them.

/// Like writePlacementJson, and also writes the default value of each option that is always saved.
std::string formatPlacement(const Report& report, const std::filesystem::path& baseDirectory = {});

/// Like parsePlacementJson, and throws Error for a device, policy or option value that no provider accepts.
Report parsePlacement(std::string_view text, const std::filesystem::path& baseDirectory = {});

/// Reads and parses the file `path`. Error messages include `path`.
Report readPlacementFile(const std::filesystem::path& path);

} // namespace placelens
