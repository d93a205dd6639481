#pragma once

#include "core/fusion/strided_view.h"

// The cpu backend's convolutions and pools keep axis 1 innermost, and that layout propagates through the ops between
// them where possible. The backend's kernels and its cost model share these layout rules.

namespace placelens {

/// Returns the axes in memory order, from outermost to innermost.
std::vector<std::int64_t> getAxisOrder(std::size_t rank, bool channelsLast);

/// Returns the stride of each axis of `shape`, in elements.
Shape computeStrides(const Shape& shape, bool channelsLast);

/// Returns the view of a dense tensor of `shape`.
StridedView makeDenseView(const Shape& shape, bool channelsLast);

/// Whether the row-major and channels-last layouts of `shape` differ in memory.
bool isLayoutSensitive(const Shape& shape);

/// Whether the broadcasting op `node` can run channels-last: no lower-rank input would have an inner stride above 1.
bool canBroadcastChannelsLast(const Graph& graph, const Node& node);

/// Whether `node` is a Reduce op or a global pool.
bool isReductionOrGlobalPool(const Node& node);

/// The axes that `node` reduces. Empty if the axes are known only at run time.
std::optional<std::vector<std::size_t>> findReductionAxes(const Graph& graph, const Node& node);

/// Whether `node` reduces exactly the spatial axes, so that its output is identical in both layouts.
bool isSpatialReduction(const Graph& graph, const Node& node);

/// The input and output layouts of a kernel.
struct StepLayout
{
    bool readsChannelsLast = false;
    bool writesChannelsLast = false;
};

/// Requires isRearrangement(graph, node). Prefers a zero-copy layout, so that a Transpose to or from channels-last, as
/// around ConvNeXt's normalizations, has no cost.
StepLayout selectRearrangementLayout(const Graph& graph, const Node& node, bool isInputChannelsLast);

/// Whether, under `layout`, the single output of `node` is byte-identical to its input.
bool isZeroCopyInLayout(const Graph& graph, const Node& node, StepLayout layout);

} // namespace placelens
