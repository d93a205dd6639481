#include "backends/onnxruntime/placement/runtime_fusions.h"

#include "core/fusion/cpu_fusions.h"

#include <algorithm>
#include <array>
#include <set>

namespace placelens::ort {

std::vector<Fusion> findRuntimeFusions(const Graph& graph)
{
    // Few providers fuse these patterns, so their ops are costed separately, with any epilogues.
    constexpr std::array kUnfusedPatterns{kAttentionPattern, kRotaryPattern, kChannelShufflePattern};
    std::vector<Fusion> candidates = findCpuFusions(graph);
    candidates.append_range(findAnchoredFusions(graph.upcastGraph ? *graph.upcastGraph : graph));

    std::vector<Fusion> fusions;
    std::set<NodeId> fusedNodes;
    for (Fusion& fusion : candidates) {
        if (std::ranges::contains(kUnfusedPatterns, fusion.pattern) ||
            std::ranges::any_of(fusion.nodes, [&](NodeId node) { return fusedNodes.contains(node); }))
            continue;
        fusedNodes.insert_range(fusion.nodes);
        fusions.push_back(std::move(fusion));
    }
    return fusions;
}

} // namespace placelens::ort
