#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "core/base/error.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <atomic>

namespace placelens::cpu {
namespace {

/// Views the data as outerSize × axisSize × innerSize, and the indices as outerSize × indexCount × innerSize.
struct ElementGather
{
    std::int64_t outerSize = 1;
    std::int64_t axisSize = 1;
    std::int64_t indexCount = 1;
    std::int64_t innerSize = 1;

    template <typename Index>
    void run(const float* data, const Index* indices, float* result) const
    {
        std::atomic<bool> isOutOfRange = false;
        parallelFor(outerSize, indexCount * innerSize, [&, dims = *this](std::int64_t begin, std::int64_t end) {
            for (std::int64_t matrixIndex = begin; matrixIndex < end; ++matrixIndex) {
                for (std::int64_t column = 0; column < dims.innerSize; ++column) {
                    const float* sourceColumn = data + matrixIndex * dims.axisSize * dims.innerSize + column;
                    const std::int64_t firstOffset = matrixIndex * dims.indexCount * dims.innerSize + column;
                    for (std::int64_t offset = firstOffset; offset < firstOffset + dims.indexCount * dims.innerSize;
                         offset += dims.innerSize) {
                        const std::int64_t index =
                            indices[offset] < 0 ? indices[offset] + dims.axisSize : indices[offset];
                        if (index >= 0 && index < dims.axisSize)
                            result[offset] = sourceColumn[index * dims.innerSize];
                        else
                            isOutOfRange = true;
                    }
                }
            }
        });
        if (isOutOfRange) {
            // A second pass reports the first invalid index, regardless of thread scheduling.
            const Index* invalidIndex =
                std::find_if(indices, indices + outerSize * indexCount * innerSize,
                             [&](Index index) { return index < -axisSize || index >= axisSize; });
            throw Error("index {} is out of range for an axis of size {}. Check the inputs.", *invalidIndex, axisSize);
        }
    }
};

std::size_t getGatherAxis(const Graph& graph, const Node& node)
{
    return normalizeAxis(node.attributes.getInt("axis", 0), graph.getType(node.getInput(0)).getRank());
}

bool supportsElementGather(const Graph& graph, const Node& node)
{
    Shape dataShape = graph.getShape(node.getInput(0));
    const Shape& indexShape = graph.getShape(node.getInput(1));
    const std::size_t axis = getGatherAxis(graph, node);
    if (graph.getType(node.getInput(0)).dtype != DataType::Float32 ||
        axis >= std::min(dataShape.size(), indexShape.size()))
        return false;
    dataShape[axis] = indexShape[axis];
    return dataShape == indexShape;
}

Kernel makeElementGather(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const std::span<const std::int64_t> shape = graph.getShape(node.getInput(0));
    const std::size_t axis = getGatherAxis(graph, node);
    const ElementGather elementGather{getElementCount(shape.first(axis)), shape[axis],
                                      graph.getShape(node.getInput(1))[axis], getElementCount(shape.subspan(axis + 1))};
    const auto runKernel = [elementGather,
                            isInt64 = graph.getType(node.getInput(1)).dtype == DataType::Int64](const Frame& frame) {
        if (isInt64)
            elementGather.run(frame.inputs[0].as<float>(), frame.inputs[1].as<std::int64_t>(),
                              frame.outputs[0].as<float>());
        else
            elementGather.run(frame.inputs[0].as<float>(), frame.inputs[1].as<std::int32_t>(),
                              frame.outputs[0].as<float>());
    };
    return {"cpu:gather", {{node.getInput(0)}, {node.getInput(1)}}, {{node.getOutput(0)}}, runKernel};
}

} // namespace

extern const CpuOp kElementGather{supportsElementGather, makeElementGather};

} // namespace placelens::cpu
