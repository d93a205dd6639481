#pragma once

#include "core/placement/plan.h"
#include "core/profile/profile.h"

#include <algorithm>
#include <set>

// Utilities shared by the profile importers.

namespace placelens {

/// The total time of one op or transfer in each run. A run may have zero or more events for that op or transfer.
class RunTimes
{
public:
    void add(std::size_t runIndex, Microseconds time) { m_timeByRun[runIndex] += time; }
    bool hasRun(std::size_t runIndex) const { return m_timeByRun.contains(runIndex); }
    bool isEmpty() const { return m_timeByRun.empty(); }
    Timing computeTiming() const;

private:
    std::map<std::size_t, Microseconds> m_timeByRun;
};

/// Aggregates another runtime's kernel times by the fused ops of a plan, although that runtime's fusions may differ.
class FusedOpTimes
{
public:
    struct Kernel
    {
        std::string_view type;
        /// Empty for an auxiliary kernel that the runtime inserts, which does not indicate the op's device.
        std::optional<Device> device;
        Microseconds time{};
    };

    /// `plan`, and the strings that Kernel::type refers to, must outlive this object.
    FusedOpTimes(const Graph& graph, const Plan& plan);

    /// Returns nullptr if `node` is folded.
    const FusedOp* findFusedOp(NodeId node) const { return m_fusedOpByNode[node]; }

    /// `nodes` are the source nodes of `kernel`. If they span several fused ops, the time is attributed to the one with
    /// the largest estimate.
    void addKernel(std::size_t runIndex, const Kernel& kernel, std::vector<NodeId> nodes);

    /// Records that `nodes`, which are not folded and not empty, ran on `device` as one unit. The fused ops that they
    /// anchor then share one time. Call it before addKernel(), and pass the returned node to that.
    NodeId addPartition(std::span<const NodeId> nodes, Device device);

    /// Records that `node` ran on `device`, with or without a time.
    void setDevice(NodeId node, Device device);

    /// Records that the profile lacks the time of `node`, so that the other kernels of its fused op are not reported as
    /// the time of the whole.
    void markUntimed(NodeId node) { m_untimedOps.insert(m_fusedOpByNode[node]); }

    /// Records that another op's kernel may include `node`, so that its absence is no sign of a truncated profile.
    void markFusedAway(NodeId node) { m_fusedAwayOps.insert(m_fusedOpByNode[node]); }

    /// Sets `profile.fusedOps` and `profile.nodeDevices`. Adds an assumption if the ops missing from the profile exceed
    /// kMaxMissingFraction of the estimate.
    void fillProfile(Profile& profile) const;

private:
    struct ObservedOp
    {
        RunTimes times;
        std::map<std::string_view, Microseconds> timeByType;
    };

    const Plan& m_plan;
    std::vector<const FusedOp*> m_fusedOpByNode;
    std::map<const FusedOp*, ObservedOp> m_observedOps;
    std::map<NodeId, Device> m_deviceByNode;
    std::map<const FusedOp*, const FusedOp*> m_partitionAnchorByMember; // Includes each anchor itself.
    std::set<const FusedOp*> m_untimedOps;
    std::set<const FusedOp*> m_fusedAwayOps;
};

/// Throws unless `matchedNameCount` is at least half of `nameCount`. Returns a message that gives the matched
/// percentage.
std::string requireSameModel(std::size_t matchedNameCount, std::size_t nameCount);

/// Removes truncated runs from `runs`, and then the first run as warm-up. Returns a message that describes the
/// removals.
template <typename Run>
std::string dropIncompleteAndWarmUpRuns(std::vector<Run>& runs)
{
    std::map<std::size_t, std::size_t, std::greater<>> runCountByLength;
    for (const Run& run : runs)
        ++runCountByLength[run.ops.size()];
    const std::size_t modalOpCount =
        std::ranges::max_element(runCountByLength, {}, [](const auto& entry) { return entry.second; })->first;
    const bool isFirstRunComplete = runs.front().ops.size() >= modalOpCount;
    const std::size_t incompleteRunCount =
        std::erase_if(runs, [&](const Run& run) { return run.ops.size() < modalOpCount; });
    const std::string note =
        incompleteRunCount > 0 ? "Incomplete runs are excluded: " + std::to_string(incompleteRunCount) + ". " : "";
    if (runs.size() == 1)
        return note + "With only one run, the times may include the warm-up.";
    if (isFirstRunComplete)
        runs.erase(runs.begin());
    return note + "The first run is excluded as warm-up.";
}

} // namespace placelens
