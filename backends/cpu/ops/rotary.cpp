#include "core/fusion/rotary.h"

#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/rows.h"

namespace placelens::cpu {
namespace {

std::size_t countRotarySteps(const Graph& graph, std::span<const Node> steps)
{
    return matchRotary(graph, steps) ? steps.size() : 0;
}

Kernel makeRotary(const KernelContext& context, std::span<const Node> steps)
{
    const Rotary rotary = *matchRotary(context.graph, steps);
    const auto runKernel = [inputOffsets = rotary.x.view.computeOuterOffsets(1),
                            cosOffsets = rotary.cos.view.computeOuterOffsets(1),
                            sinOffsets = rotary.sin.view.computeOuterOffsets(1),
                            columnCount = rotary.x.view.getShape().back()](const Frame& frame) {
        parallelFor(std::ssize(inputOffsets), columnCount, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t row = begin; row < end; ++row) {
                rotateRow(frame.inputs[0].as<float>() + inputOffsets[row],
                          frame.inputs[1].as<float>() + cosOffsets[row], frame.inputs[2].as<float>() + sinOffsets[row],
                          frame.outputs[0].as<float>() + row * columnCount, columnCount);
            }
        });
    };
    return {"cpu:rotary", {{rotary.x.base}, {rotary.cos.base}, {rotary.sin.base}}, {{rotary.result}}, runKernel};
}

} // namespace

extern const CpuFusedOp kRotary{countRotarySteps, makeRotary};

} // namespace placelens::cpu
