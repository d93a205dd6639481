#include "core/profile/fused_op_times.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <ranges>

namespace placelens {
namespace {

constexpr double kMinMatchedFraction = 0.5;
constexpr double kMaxMissingFraction = 0.1;

Microseconds getEstimatedTime(const FusedOp& fusedOp)
{
    return fusedOp.estimate ? fusedOp.estimate->time : Microseconds::zero();
}

} // namespace

Timing RunTimes::computeTiming() const
{
    return summarizeSamples(m_timeByRun | std::views::values | std::ranges::to<std::vector>());
}

FusedOpTimes::FusedOpTimes(const Graph& graph, const Plan& plan)
    : m_plan(plan)
    , m_fusedOpByNode(graph.nodes.size(), nullptr)
{
    for (const FusedOp& fusedOp : plan.fusedOps) {
        for (const NodeId node : fusedOp.nodes)
            m_fusedOpByNode[node] = &fusedOp;
    }
}

void FusedOpTimes::addKernel(std::size_t runIndex, const Kernel& kernel, std::vector<NodeId> nodes)
{
    std::erase_if(nodes, [&](NodeId node) { return !m_fusedOpByNode[node]; });
    if (nodes.empty())
        return;
    const FusedOp* fusedOp = m_fusedOpByNode[std::ranges::max(
        nodes, {}, [&](NodeId node) { return getEstimatedTime(*m_fusedOpByNode[node]); })];
    const auto partition = m_partitionAnchorByMember.find(fusedOp);
    ObservedOp& observedOp = m_observedOps[partition == m_partitionAnchorByMember.end() ? fusedOp : partition->second];
    observedOp.times.add(runIndex, kernel.time);
    observedOp.timeByType[kernel.type] += kernel.device ? kernel.time : Microseconds(-1);

    for (const NodeId node : kernel.device ? nodes : std::vector<NodeId>())
        setDevice(node, *kernel.device);
}

NodeId FusedOpTimes::addPartition(std::span<const NodeId> nodes, Device device)
{
    std::set<const FusedOp*> members;
    for (const NodeId node : nodes) {
        setDevice(node, device);
        if (const FusedOp* fusedOp = m_fusedOpByNode[node];
            fusedOp->anchor == node && !m_partitionAnchorByMember.contains(fusedOp))
            members.insert(fusedOp);
    }
    if (members.empty())
        return nodes.front();
    const FusedOp* anchor = *members.begin();
    if (members.size() > 1) {
        for (const FusedOp* member : members)
            m_partitionAnchorByMember[member] = anchor;
    }
    return anchor->anchor;
}

void FusedOpTimes::setDevice(NodeId node, Device device)
{
    if (!m_fusedOpByNode[node])
        return;
    // An op on an accelerator may also run CPU kernels, such as the Concat of the tiles of a split MatMul.
    Device& knownDevice = m_deviceByNode.try_emplace(node, device).first->second;
    if (device != Device::Cpu)
        knownDevice = device;
}

void FusedOpTimes::fillProfile(Profile& profile) const
{
    profile.nodeDevices = m_deviceByNode;
    std::map<const FusedOp*, std::vector<NodeId>> membersByPartition;
    for (const auto& [member, anchor] : m_partitionAnchorByMember) {
        if (member != anchor)
            membersByPartition[anchor].push_back(member->anchor);
    }
    Microseconds missingTime{};
    for (const FusedOp& fusedOp : m_plan.fusedOps) {
        const auto profiledNode =
            std::ranges::find_if(fusedOp.nodes, [&](NodeId node) { return m_deviceByNode.contains(node); });
        const auto observedOp = m_observedOps.find(&fusedOp);
        if (observedOp == m_observedOps.end() ||
            (m_untimedOps.contains(&fusedOp) && !membersByPartition.contains(&fusedOp))) {
            if (profiledNode == fusedOp.nodes.end() && !m_fusedAwayOps.contains(&fusedOp))
                missingTime += getEstimatedTime(fusedOp);
            continue;
        }
        const Device device =
            profiledNode == fusedOp.nodes.end()
                ? fusedOp.device
                : m_deviceByNode.at(m_deviceByNode.contains(fusedOp.anchor) ? fusedOp.anchor : *profiledNode);
        FusedOpProfile& opProfile =
            profile.fusedOps.emplace_back(fusedOp.anchor, device, observedOp->second.times.computeTiming());
        if (const auto members = membersByPartition.find(&fusedOp); members != membersByPartition.end())
            opProfile.partitionMembers = std::move(members->second);
        const auto& timeByType = observedOp->second.timeByType;
        opProfile.kernel =
            std::ranges::max_element(timeByType, {}, [](const auto& entry) { return entry.second; })->first;
        for (const auto& [type, time] : timeByType) {
            if (type != opProfile.kernel)
                opProfile.insertedOps.emplace_back(type);
        }
    }
    if (missingTime > kMaxMissingFraction * m_plan.computeEstimatedTotal())
        profile.assumptions.push_back(
            fmt::format("Ops that make up {:.0f}% of the estimate never appear in the profile. If "
                        "the profile was truncated, its total is too small.",
                        100 * missingTime / m_plan.computeEstimatedTotal()));
}

std::string requireSameModel(std::size_t matchedNameCount, std::size_t nameCount)
{
    const double matchedFraction =
        std::min(static_cast<double>(matchedNameCount) / static_cast<double>(std::max<std::size_t>(nameCount, 1)), 1.0);
    if (matchedFraction < kMinMatchedFraction)
        throw Error("the profile seems to be of a different model: only {} of its {} ({:.0f}%) match nodes. Open the "
                    "model that was profiled.",
                    matchedNameCount, formatCount(nameCount, "op name"), 100 * matchedFraction);
    return fmt::format("{:.0f}% of its op names match nodes.", 100 * matchedFraction);
}

} // namespace placelens
