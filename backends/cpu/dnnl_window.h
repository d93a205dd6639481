#pragma once

#include "core/model/op_geometry.h"

#include <algorithm>

namespace placelens::cpu {

/// oneDNN supports spatial ranks 1 to 3.
inline bool hasDnnlRank(const Graph& graph, const Node& node)
{
    const std::size_t rank = graph.getType(node.getInput(0)).getRank();
    return rank >= 3 && rank <= 5;
}

/// Window parameters in oneDNN's convention.
struct DnnlWindow
{
    explicit DnnlWindow(const Window& window)
        : padsBegin(window.padsBegin)
    {
        for (std::size_t axis = 0; axis < window.inputShape.size(); ++axis) {
            dilations.push_back(window.dilations[axis] - 1);
            const std::int64_t lastTapIndex = (window.outputShape[axis] - 1) * window.strides[axis] +
                                              (window.kernelShape[axis] - 1) * window.dilations[axis];
            padsEnd.push_back(std::max<std::int64_t>(lastTapIndex + 1 - padsBegin[axis] - window.inputShape[axis], 0));
        }
    }

    Shape dilations; // Zero-based: the ONNX dilation minus 1.
    Shape padsBegin;
    Shape padsEnd; // Only the padding that the last window reads.
};

} // namespace placelens::cpu
