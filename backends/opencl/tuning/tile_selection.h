#pragma once

#include "backends/opencl/tuning/tuning_target.h"

#include <map>
#include <optional>

namespace placelens::opencl {

/// The result of `placelens tune` for one shape on one device.
struct TunedRow
{
    GemmShape shape;
    GemmTile bestTile;
    GemmTile fallbackTile; // The fastest tile that uses no image.

    bool operator==(const TunedRow&) const = default;
};

struct TileChoice
{
    GemmTile tile;
    std::string matchedRow;         // The table name, then the matching rule or row.
    std::optional<double> distance; // Distance to the matched row, in its table's metric. Empty for a rule.
    bool isExtrapolated = false;    // The row's shape is too distant to be reliable.
    std::string fallbackReason;     // The rejection reason of the first candidate tile, if any.
};

/// The reason why a kernel failed on a device.
struct KernelFailure
{
    std::string reason;   // A verb phrase whose subject is the kernel.
    int maxGroupSize = 0; // The compiled kernel's work-group size limit, if exceeded. Otherwise 0.
};

using TileFailures = std::map<GemmTile, KernelFailure>;

/// The configuration that determines which kernels a GPU runs.
struct GpuSetup
{
    const TuningTarget* tuningTarget = nullptr;
    GpuLimits limits;
    std::vector<TunedRow> tunedRows; // The nearest row overrides `tuningTarget`, if within kMaxLogDistance.

    /// Returns the first tile that fits `limits`, from `tunedRows`, `tuningTarget`, DEFAULT, and a single work-item, in
    /// that order. A tile in `failures`, except the single work-item, is shrunk to its kernel's limit or skipped.
    TileChoice selectTile(const GemmShape& shape, const TileFailures& failures = {}) const;

    bool operator==(const GpuSetup&) const = default;
};

} // namespace placelens::opencl
