#pragma once

#include "core/model/graph.h"

#include <optional>
#include <span>
#include <vector>

namespace placelens {

/// Returns the row-major stride of each axis of `shape`, in elements.
Shape computeRowMajorStrides(const Shape& shape);

/// Whether `sourceShape` is unidirectionally broadcastable to `targetShape`, by ONNX's rules.
bool isBroadcastableTo(const Shape& sourceShape, const Shape& targetShape);

/// Maps a tensor's indices to offsets in another tensor's buffer, so that rearrangement ops need no copy.
class StridedView
{
public:
    struct Run
    {
        std::int64_t size = 1;
        std::int64_t stride = 0;

        bool operator==(const Run&) const = default;
    };

    /// The nested runs of one axis, outermost first: a Reshape may merge axes that are not contiguous in memory.
    using Runs = std::vector<Run>;

    StridedView() = default;
    explicit StridedView(const Shape& shape);
    StridedView(const Shape& shape, const Shape& strides);

    /// Returns the view of the output `result` of `node`, given that this view is its first input. Empty unless `node`
    /// is a rearrangement.
    std::optional<StridedView> applyNode(const Graph& graph, const Node& node, ValueId result) const;

    std::optional<StridedView> reshape(const Shape& targetShape) const;
    StridedView permute(std::span<const std::int64_t> permutation) const;
    /// Selects `elementCount` elements along `axis`, from `start` in increments of `step`.
    std::optional<StridedView> sliceAxis(std::size_t axis, std::int64_t start, std::int64_t elementCount,
                                         std::int64_t step = 1) const;
    /// This view must be broadcastable to `targetShape` by ONNX's rules.
    StridedView broadcastTo(const Shape& targetShape) const;

    std::size_t getRank() const { return m_axes.size(); }
    Shape getShape() const;
    std::int64_t getOffset() const { return m_offset; }
    /// 0 if `axis` has size 1. Empty if `axis` consists of several runs.
    std::optional<std::int64_t> getStride(std::size_t axis) const;
    /// Whether each of the last two axes has one stride.
    bool hasMatrixStrides() const { return getRank() >= 2 && getStride(getRank() - 2) && getStride(getRank() - 1); }
    /// Whether the view is dense and row-major, with offset 0.
    bool isContiguous() const;

    const Runs& getAxisRuns(std::size_t axis) const { return m_axes.at(axis); }
    /// The runs of all axes, with contiguous runs merged.
    Runs getMergedRuns() const;
    /// For each index over all but the last `innerAxisCount` axes, returns the offset of its first element.
    std::vector<std::int64_t> computeOuterOffsets(std::size_t innerAxisCount) const;

    bool operator==(const StridedView&) const = default;

private:
    std::optional<StridedView> applySlice(const Graph& graph, const Node& node, const Shape& outputShape) const;
    StridedView tileTo(const Shape& targetShape) const;

    std::vector<Runs> m_axes; // No run has size 1, and no adjacent runs can be merged.
    std::int64_t m_offset = 0;
};

/// Calls StridedView::applyNode for each output of `node`. Empty unless all outputs are views of `input`.
std::optional<std::vector<StridedView>> getOutputViews(const Graph& graph, const Node& node, const StridedView& input);

/// Whether all outputs of `node` are views of its first input.
bool isRearrangement(const Graph& graph, const Node& node);

/// Whether the single output of `node` is byte-identical to its first input: a Reshape, or a Transpose that moves only
/// axes of size 1.
bool preservesElementOrder(const Graph& graph, const Node& node);

} // namespace placelens
