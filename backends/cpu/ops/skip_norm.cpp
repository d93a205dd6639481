#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/thread_scratch.h"
#include <algorithm>
#include <ranges>

// SkipLayerNormalization and SkipSimplifiedLayerNormalization: a residual Add followed by a normalization.

namespace placelens::cpu {
namespace {

constexpr std::size_t kSumOutput = 3;

bool supportsSkipNorm(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const auto isRowVector = [&](ValueId value) {
        return value == kNoValue || graph.getShape(value) == Shape{shape.back()};
    };
    return isAllFloat32(graph, node) && !shape.empty() && node.getInput(2) != kNoValue &&
           node.getInput(1) != kNoValue && graph.getShape(node.getInput(1)) == shape &&
           std::ranges::all_of(node.inputs | std::views::drop(2), isRowVector) && node.getOutput(0) != kNoValue &&
           node.getOutput(1) == kNoValue && node.getOutput(2) == kNoValue;
}

Kernel makeSkipNorm(const KernelContext& context, const Node& node)
{
    const RowNorm normSettings{.columnCount = context.graph.getShape(node.getInput(0)).back(),
                               .epsilon = node.attributes.getFloat("epsilon", 1e-12F),
                               .subtractsMean = node.isContribOp("SkipLayerNormalization")};
    const ValueId shift = normSettings.subtractsMean ? node.getInput(3) : kNoValue;
    const ValueId bias = node.getInput(normSettings.subtractsMean ? 4 : 3);
    Kernel kernel{.name = "cpu:skip_norm",
                  .inputs = {{node.getInput(0)}, {node.getInput(1)}, {node.getInput(2)}},
                  .outputs = {{node.getOutput(0)}},
                  .scratchBytes = computeThreadScratchBytes(normSettings.columnCount)};
    for (const ValueId optionalInput : {shift, bias}) {
        if (optionalInput != kNoValue)
            kernel.inputs.push_back({optionalInput});
    }
    if (node.getOutput(kSumOutput) != kNoValue)
        kernel.outputs.push_back({node.getOutput(kSumOutput)});

    const std::int64_t rowCount = context.graph.getType(node.getInput(0)).getElementCount() / normSettings.columnCount;
    kernel.run = [normSettings, rowCount, shift, bias](const Frame& frame) {
        RowNorm norm = normSettings;
        norm.scale = frame.inputs[2].as<float>();
        norm.bias = shift == kNoValue ? nullptr : frame.inputs[3].as<float>();
        parallelFor(rowCount, norm.columnCount, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t offset = begin * norm.columnCount; offset < end * norm.columnCount;
                 offset += norm.columnCount) {
                float* sum = frame.outputs.size() > 1 ? frame.outputs[1].as<float>() + offset
                                                      : getThreadScratch(frame.scratch, norm.columnCount);
                applyArithmetic(Arithmetic::Add, {frame.inputs[0].as<float>() + offset},
                                {frame.inputs[1].as<float>() + offset}, {sum}, {1, norm.columnCount});
                if (bias != kNoValue)
                    applyArithmetic(Arithmetic::Add, {sum}, {frame.inputs.back().as<float>()}, {sum},
                                    {1, norm.columnCount});
                normalizeRow(norm, sum, frame.outputs[0].as<float>() + offset);
            }
        });
    };
    return kernel;
}

} // namespace

extern const CpuOp kSkipNorm{supportsSkipNorm, makeSkipNorm};

} // namespace placelens::cpu
