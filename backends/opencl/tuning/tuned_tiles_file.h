#pragma once

#include "backends/opencl/tuning/tile_selection.h"

#include <filesystem>
#include <span>

namespace placelens::opencl {

/// Replaces the file at `path` atomically. `deviceDescription` is a human-readable label.
void writeTunedRows(const std::filesystem::path& path, std::span<const TunedRow> rows,
                    const std::string& deviceDescription);

/// Throws if the file at `path` is malformed, or has another format or a newer version.
std::vector<TunedRow> readTunedRows(const std::filesystem::path& path);

} // namespace placelens::opencl
