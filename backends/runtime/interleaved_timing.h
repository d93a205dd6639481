#pragma once

#include "core/base/progress.h"
#include "core/base/time.h"

#include <span>
#include <string>
#include <vector>

namespace placelens {

/// The number of rounds to time: as many as fit in `duration`, within the limits.
struct RoundBudget
{
    std::size_t minRoundCount = 1;
    std::size_t maxRoundCount = 1;
    Microseconds duration{};
};

struct InterleavedTimes
{
    std::vector<std::vector<Microseconds>> samples; // By candidate, then by round.
    std::size_t droppedRoundCount = 0;              // Rounds that other processes disturbed.
    bool isDisturbed = false;                       // Too few rounds were undisturbed, so `samples` has disturbed ones.
};

/// Times each of `candidates` once per round, in an order that changes between rounds, so that a drift in the machine's
/// speed affects all equally. The candidates must be warmed up. Returns at least `budget.minRoundCount` rounds.
/// Drops and repeats disturbed rounds as sampleRounds() does.
InterleavedTimes timeInterleaved(std::span<const std::function<void()>> candidates, const RoundBudget& budget,
                                 const ProgressCallback& progress);

/// The assumption that marks a run as disturbed. recordLocalRun() sets Report::isDisturbed if a profile has it.
inline constexpr std::string_view kDisturbedRunNotice =
    "The run was disturbed: other processes competed for its cores, so its times may be too long. Run again when the "
    "machine is idle, or with fewer threads.";

/// Returns the entries of Profile::assumptions for the members of InterleavedTimes with these names.
std::vector<std::string> describeDisturbance(std::size_t droppedRoundCount, bool isDisturbed);

} // namespace placelens
