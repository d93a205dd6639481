#pragma once

#include "backends/onnxruntime/profile/ort_origins.h"

namespace placelens::ort {

/// Which op of a run executed each node. Ops are identified by their index in OrtRun::ops.
struct OrtSchedule
{
    std::vector<std::optional<std::size_t>> opIndexByNode;         // Empty for a folded node, or if the op is unknown.
    std::map<std::size_t, std::vector<NodeId>> membersByPartition; // Omits partitions with no known member.
    std::vector<bool> isPossiblyFused; // By NodeId: the node has no op of its own, and borders a fused kernel.
};

/// Infers the members of each partition from the ops that ran before and after it, and from the sizes of its inputs
/// and outputs. A node that either a partition or a neighboring fused kernel may contain goes to the partition only if
/// `plannedDevices` has it on the partition's accelerator.
OrtSchedule inferSchedule(const Graph& graph, const OrtRun& run, const OrtOrigins& origins,
                          std::span<const Device> plannedDevices);

/// A tensor that a copy op moved.
struct CopiedValue
{
    ValueId value = kNoValue;
    NodeId deviceNode = 0; // Its producer or consumer on the accelerator.
};

/// A copy has no tensor name, so it is matched with the nearest tensor of its size that crosses between the devices at
/// that point of `run`. The result is keyed by op index.
std::map<std::size_t, CopiedValue> findCopiedValues(const Graph& graph, const OrtRun& run, OrtSchedule schedule);

} // namespace placelens::ort
