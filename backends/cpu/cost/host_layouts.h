#pragma once

#include "core/fusion/channels_last.h"

#include <compare>

namespace placelens::cpu {

/// A layout reorder of one tensor, before or after a kernel.
struct Reorder
{
    ValueId value = kNoValue;
    bool toChannelsLast = false;

    auto operator<=>(const Reorder&) const = default;
};

/// Infers which tensors have the channels-last layout when the cpu backend runs a whole graph.
class HostLayouts
{
public:
    /// For a device on which every tensor has ONNX's row-major layout.
    HostLayouts() = default;
    HostLayouts(const Graph& graph, bool isFusionEnabled);

    bool isChannelsLast(ValueId value) const { return value < m_channelsLast.size() && m_channelsLast[value]; }

    /// Returns the input and output layouts of the single kernel that runs `steps`.
    StepLayout getStepLayout(const Graph& graph, std::span<const Node> steps) const;
    std::vector<Reorder> collectReorders(const Graph& graph, std::span<const Node> steps) const;

private:
    std::vector<bool> m_channelsLast; // By ValueId.
};

} // namespace placelens::cpu
