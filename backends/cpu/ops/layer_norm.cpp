#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/rows.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <ranges>

namespace placelens::cpu {
namespace {

std::int64_t getNormalizedSize(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", -1), shape.size());
    return axis < shape.size() ? getElementCount(std::span(shape).subspan(axis)) : 0;
}

bool supportsLayerNorm(const Graph& graph, const Node& node)
{
    const std::int64_t columnCount = getNormalizedSize(graph, node);
    const auto isRowVector = [&](ValueId parameter) {
        if (parameter == kNoValue)
            return true;
        const Shape& dims = graph.getShape(parameter);
        const auto mismatch =
            std::ranges::mismatch(dims | std::views::reverse, graph.getShape(node.getInput(0)) | std::views::reverse);
        return getElementCount(dims) == columnCount &&
               std::all_of(dims.begin(), mismatch.in1.base(), [](std::int64_t dim) { return dim == 1; });
    };
    // SimplifiedLayerNormalization has different output indices for its statistics.
    return isAllFloat32(graph, node) && (node.isOp("LayerNormalization") || node.getOutput(1) == kNoValue) &&
           node.getInput(1) != kNoValue && isRowVector(node.getInput(1)) && isRowVector(node.getInput(2));
}

Kernel makeLayerNorm(const KernelContext& context, const Node& node)
{
    const RowNorm normSettings{.columnCount = getNormalizedSize(context.graph, node),
                               .epsilon = node.attributes.getFloat("epsilon", 1e-5F),
                               .subtractsMean = node.isOp("LayerNormalization"),
                               .hasBf16Output = prefersBf16(context, node.getOutput(0))};
    Kernel kernel{.name = normSettings.subtractsMean ? "cpu:layer_norm" : "cpu:rms_norm",
                  .inputs = {{node.getInput(0)}, {node.getInput(1)}},
                  .outputs = {{.value = node.getOutput(0), .format = {.bf16 = normSettings.hasBf16Output}}}};
    if (node.getInput(2) != kNoValue)
        kernel.inputs.push_back({node.getInput(2)});
    std::vector<float RowStatistics::*> statisticMembers;
    for (std::size_t outputIndex = 1; outputIndex < node.outputs.size(); ++outputIndex) {
        if (node.getOutput(outputIndex) != kNoValue) {
            kernel.outputs.push_back({node.getOutput(outputIndex)});
            statisticMembers.push_back(outputIndex == 1 ? &RowStatistics::mean : &RowStatistics::inverseStdDev);
        }
    }

    const std::int64_t rowCount = context.graph.getType(node.getInput(0)).getElementCount() / normSettings.columnCount;
    kernel.run = [normSettings, statisticMembers, rowCount](const Frame& frame) {
        RowNorm norm = normSettings;
        norm.scale = frame.inputs[1].as<float>();
        norm.bias = frame.inputs.size() > 2 ? frame.inputs[2].as<float>() : nullptr;
        const std::int64_t rowBytes = norm.columnCount * (norm.hasBf16Output ? 2 : 4);
        parallelFor(rowCount, norm.columnCount, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t row = begin; row < end; ++row) {
                const RowStatistics rowStatistics =
                    normalizeRow(norm, frame.inputs[0].as<float>() + row * norm.columnCount,
                                 frame.outputs[0].as<std::byte>() + row * rowBytes);
                for (std::size_t i = 0; i < statisticMembers.size(); ++i)
                    frame.outputs[i + 1].as<float>()[row] = rowStatistics.*statisticMembers[i];
            }
        });
    };
    return kernel;
}

} // namespace

extern const CpuOp kLayerNorm{supportsLayerNorm, makeLayerNorm};

} // namespace placelens::cpu
