#pragma once

#include "backends/cpu/simd/pooling.h"
#include "core/model/op_geometry.h"

#include <array>
#include <vector>

namespace placelens::cpu {

struct PoolAxis
{
    std::int64_t inputSize = 1;
    std::int64_t dilation = 1;
    std::vector<PoolSpan> spans{{0, 1, 1}}; // One per output index.
};

inline std::vector<PoolSpan> computePoolSpans(const Window& window, std::size_t axis, bool includesPadding)
{
    std::vector<PoolSpan> spans(static_cast<std::size_t>(window.outputShape[axis]));
    std::int64_t windowStart = -window.padsBegin[axis];
    for (PoolSpan& span : spans) {
        for (std::int64_t tap = 0; tap < window.kernelShape[axis]; ++tap) {
            const std::int64_t index = windowStart + tap * window.dilations[axis];
            const bool isInBounds = index >= 0 && index < window.inputShape[axis];
            if (isInBounds && span.tapCount++ == 0)
                span.firstIndex = index;
            if (isInBounds || (includesPadding && index < window.inputShape[axis] + window.padsEnd[axis]))
                ++span.divisor;
        }
        windowStart += window.strides[axis];
    }
    return spans;
}

/// Returns the depth, height and width axes. A window of lower rank gets leading axes of size 1.
inline std::array<PoolAxis, 3> computePoolAxes(const Graph& graph, const Node& node)
{
    const Window window = getSlidingWindow(graph, node).value();
    const bool includesPadding = node.attributes.getInt("count_include_pad", 0) != 0;
    std::array<PoolAxis, 3> axes;
    for (std::size_t axis = 0; axis < window.inputShape.size(); ++axis)
        axes.at(axes.size() - window.inputShape.size() + axis) = {window.inputShape[axis], window.dilations[axis],
                                                                  computePoolSpans(window, axis, includesPadding)};
    return axes;
}

inline bool isFloat32Pool(const Graph& graph, const Node& node)
{
    const TensorType& input = graph.getType(node.getInput(0));
    return input.dtype == DataType::Float32 && input.getRank() >= 3 && input.getRank() <= 5;
}

} // namespace placelens::cpu
