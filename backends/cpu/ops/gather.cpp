#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/strided_copy.h"
#include "core/base/error.h"
#include "core/model/op_geometry.h"

#include <cstring>

namespace placelens::cpu {
namespace {

struct GatherDims
{
    std::int64_t outerSize = 1;
    std::int64_t axisSize = 1;
    std::int64_t indexCount = 1;
    std::int64_t sliceBytes = 1;
};

template <typename Index>
void gatherSlices(const GatherDims& dims, const std::byte* data, const Index* indices, std::byte* result)
{
    for (const Index index : std::span(indices, static_cast<std::size_t>(dims.indexCount))) {
        if (index < -dims.axisSize || index >= dims.axisSize)
            throw Error("index {} is out of range for an axis of size {}. Check the inputs.", index, dims.axisSize);
    }
    parallelFor(dims.outerSize * dims.indexCount, ceilDivide(dims.sliceBytes, 4),
                [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t sliceIndex = begin; sliceIndex < end; ++sliceIndex) {
                        const std::int64_t index = indices[sliceIndex % dims.indexCount];
                        const std::int64_t sourceSlice =
                            sliceIndex / dims.indexCount * dims.axisSize + (index < 0 ? index + dims.axisSize : index);
                        std::memcpy(result + sliceIndex * dims.sliceBytes, data + sourceSlice * dims.sliceBytes,
                                    static_cast<std::size_t>(dims.sliceBytes));
                    }
                });
}

bool supportsGather(const Graph& graph, const Node& node)
{
    return getElementBytes(graph, {node.getInput(0)}) > 0;
}

Kernel makeGather(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const std::span<const std::int64_t> shape = graph.getShape(node.getInput(0));
    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 0), shape.size());
    const GatherDims dims{getElementCount(shape.first(axis)), shape[axis],
                          graph.getType(node.getInput(1)).getElementCount(),
                          getElementCount(shape.subspan(axis + 1)) * getElementBytes(graph, {node.getInput(0)})};

    // A constant embedding table is read directly from the memory-mapped file, even if unaligned, so only the gathered
    // rows become resident.
    Kernel kernel{.name = "cpu:gather", .inputs = {{node.getInput(1)}}, .outputs = {{node.getOutput(0)}}};
    std::optional<Tensor> constantTable;
    if (graph.isConstant(node.getInput(0)))
        constantTable = context.getConstant(node.getInput(0));
    else
        kernel.inputs.push_back({node.getInput(0)});
    kernel.run = [dims, constantTable,
                  isInt64 = graph.getType(node.getInput(1)).dtype == DataType::Int64](const Frame& frame) {
        const std::byte* data = constantTable ? constantTable->getBytes().data() : frame.inputs[1].as<std::byte>();
        if (isInt64)
            gatherSlices(dims, data, frame.inputs[0].as<std::int64_t>(), frame.outputs[0].as<std::byte>());
        else
            gatherSlices(dims, data, frame.inputs[0].as<std::int32_t>(), frame.outputs[0].as<std::byte>());
    };
    return kernel;
}

} // namespace

extern const CpuOp kGather{supportsGather, makeGather};

} // namespace placelens::cpu
