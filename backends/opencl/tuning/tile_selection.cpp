#include "backends/opencl/tuning/tile_selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace placelens::opencl {
namespace {

using GemmSizes = std::array<std::int64_t, 4>;

/// Euclidean distance in log2 space: a factor of 16 in one size, or a factor of 4 in all four.
constexpr double kMaxLogDistance = 4;

template <typename Scale>
double computeDistance(const GemmSizes& lhs, const GemmSizes& rhs, const Scale& scale)
{
    double sumOfSquares = 0;
    for (std::size_t axis = 0; axis < lhs.size(); ++axis)
        sumOfSquares += std::pow(scale(static_cast<double>(lhs[axis])) - scale(static_cast<double>(rhs[axis])), 2);
    return std::sqrt(sumOfSquares);
}

double computeLogDistance(const GemmSizes& lhs, const GemmSizes& rhs)
{
    return computeDistance(lhs, rhs, [](double size) { return std::log2(size); });
}

void addTunedRows(const std::vector<TunedRow>& rows, const GemmShape& shape, std::vector<TileChoice>& choices)
{
    const TunedRow* nearestRow = nullptr;
    double minDistance = kMaxLogDistance;
    for (const TunedRow& row : rows) {
        const bool isCompatible =
            row.shape.isHalf == shape.isHalf && row.shape.adjLhs == shape.adjLhs && row.shape.adjRhs == shape.adjRhs;
        if (const double rowDistance = computeLogDistance(row.shape.getSizes(), shape.getSizes());
            isCompatible && rowDistance < minDistance) {
            nearestRow = &row;
            minDistance = rowDistance;
        }
    }
    if (!nearestRow)
        return;
    choices.push_back({nearestRow->bestTile, "tuned best " + formatGemmShape(nearestRow->shape), minDistance});
    choices.push_back({nearestRow->fallbackTile, "tuned fallback " + formatGemmShape(nearestRow->shape), minDistance});
}

/// Matches the Arm Compute Library's lookup: the Euclidean distance of the raw sizes, truncated to an integer. Ties go
/// to the first row.
TileChoice selectNearestRow(const std::string& targetName, const TuningTarget::Table& table, const GemmShape& shape)
{
    const auto computeRowDistance = [&](const TuningTarget::Row& row) {
        return std::trunc(computeDistance(row.sizes, shape.getSizes(), std::identity()));
    };
    const auto row = std::ranges::min_element(table.rows, {}, computeRowDistance);
    return {row->tile,
            fmt::format("{} {} row {} ({})", targetName, table.isFallback ? "fallback" : "best",
                        row - table.rows.begin(), fmt::join(row->sizes, ", ")),
            computeRowDistance(*row), computeLogDistance(row->sizes, shape.getSizes()) > kMaxLogDistance};
}

void addTargetChoices(const TuningTarget& target, const GemmShape& shape, std::vector<TileChoice>& choices)
{
    const auto rule = std::ranges::find_if(target.rules, [&](const TuningTarget::Rule& candidate) {
        return candidate.isHalf == shape.isHalf && candidate.matchesShape(shape);
    });
    if (rule != target.rules.end())
        choices.push_back({rule->tile, fmt::format("{} rule {}", target.name, rule->id)});
    for (const bool isFallback : {false, true}) {
        for (const TuningTarget::Table& table : target.tables) {
            if (std::tie(table.isHalf, table.adjLhs, table.adjRhs, table.isFallback) ==
                std::tie(shape.isHalf, shape.adjLhs, shape.adjRhs, isFallback))
                choices.push_back(selectNearestRow(target.name, table, shape));
        }
    }
}

} // namespace

TileChoice GpuSetup::selectTile(const GemmShape& shape, const TileFailures& failures) const
{
    std::vector<TileChoice> choices;
    addTunedRows(tunedRows, shape, choices);
    addTargetChoices(*tuningTarget, shape, choices);
    addTargetChoices(getDefaultTuningTarget(), shape, choices);

    std::string reason;
    for (TileChoice& choice : choices) {
        const auto keepFirstReason = [&](const std::string& cause) {
            if (reason.empty())
                reason = fmt::format("{}: {}", choice.matchedRow, cause);
        };
        choice.tile = shrinkTileToFit(choice.tile, shape);
        if (const std::string rejectionReason = checkTileSupport(choice.tile, shape, limits);
            !rejectionReason.empty()) {
            keepFirstReason(rejectionReason);
            continue;
        }
        auto failure = failures.find(choice.tile);
        while (failure != failures.end()) {
            keepFirstReason(fmt::format("the tile {} {}", formatGemmTile(choice.tile), failure->second.reason));
            const int maxGroupSize = failure->second.maxGroupSize;
            if (maxGroupSize < 1 || maxGroupSize >= choice.tile.getGroupSize())
                break;
            choice.tile = shrinkWorkGroup(choice.tile, maxGroupSize);
            failure = failures.find(choice.tile);
        }
        if (failure == failures.end()) {
            choice.fallbackReason = reason;
            return choice;
        }
    }
    return {.matchedRow = "one work-item", .fallbackReason = reason};
}

} // namespace placelens::opencl
