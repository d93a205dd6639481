#pragma once

#include "backends/opencl/tuning/gemm_tile.h"

#include <functional>
#include <string>
#include <vector>

namespace placelens::opencl {

inline constexpr std::string_view kDefaultTuningTargetName = "DEFAULT";

using ShapePredicate = std::function<bool(const GemmShape&)>;

/// Parses a comparison such as "max_mn <= 256". Throws Error if its variable, operator or bound is invalid.
ShapePredicate parseShapePredicate(std::string_view text);

/// GEMM kernel parameters for one GPU family, as either `rules` or `tables`. Device selection is separate.
struct TuningTarget
{
    struct Rule
    {
        std::string id;
        bool isHalf = false;
        ShapePredicate matchesShape;
        GemmTile tile;
    };

    struct Row
    {
        std::array<std::int64_t, 4> sizes{}; // As returned by GemmShape::getSizes.
        GemmTile tile;
    };

    struct Table
    {
        bool isHalf = false;
        bool adjLhs = false;
        bool adjRhs = false;
        bool isFallback = false;
        std::vector<Row> rows;
    };

    std::string name;
    std::vector<Rule> rules; // The first matching rule applies.
    std::vector<Table> tables;
};

std::vector<std::string> listTuningTargetNames();

/// Throws if `name` is unknown. DEFAULT_CPU is a deprecated alias of DEFAULT, and adds a message to `notices`.
const TuningTarget& getTuningTarget(std::string_view name, std::vector<std::string>& notices);
const TuningTarget& getDefaultTuningTarget();

/// Returns the tuning target name for the `vendor` and `deviceName` that a GPU's driver reports.
std::string selectTuningTargetName(std::string_view vendor, std::string_view deviceName);

/// Returns the Arm Compute Library constraint on M0, N0 or K0 that `tile` violates, or an empty string.
std::string checkBlockSizeConstraints(const GemmTile& tile, bool adjLhs, bool adjRhs);

} // namespace placelens::opencl
