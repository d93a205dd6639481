#pragma once

#include "backends/opencl/tuning/tile_selection.h"

#include <filesystem>

namespace placelens::opencl {

// Stores the tuned rows for the local OpenCL device, keyed by its driver and kernel version. If the current kernel
// version has no rows, those of an earlier version are used.

std::filesystem::path getTunedRowsPath();

/// A corrupt file is renamed and reported in `messages`.
std::vector<TunedRow> loadTunedRows(std::vector<std::string>& messages);

/// Inserts `row`, or replaces the row with the same shape. Preserves rows that other processes add concurrently.
void storeTunedRow(const TunedRow& row);

} // namespace placelens::opencl
