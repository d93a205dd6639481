#include "core/fusion/channel_shuffle.h"

#include "backends/cpu/formats.h"
#include "backends/cpu/strided_copy.h"

namespace placelens::cpu {
namespace {

std::size_t countChannelShuffleSteps(const Graph& graph, std::span<const Node> steps)
{
    return computeChannelShuffleView(graph, steps, true) && computeChannelShuffleView(graph, steps, false) ? 3 : 0;
}

Kernel makeChannelShuffle(const KernelContext& context, std::span<const Node> steps)
{
    const Graph& graph = context.graph;
    const Operand input = context.getCurrentOperand(steps.front().getInput(0));
    const Operand result{.value = steps.back().getOutput(0), .format = input.format};
    const StridedCopy stridedCopy(*computeChannelShuffleView(graph, steps, input.format.channelsLast),
                                  makeOperandView(graph, result), getElementBytes(graph, input));
    return {"cpu:copy", {input}, {result}, [stridedCopy](const Frame& frame) {
                stridedCopy(frame.inputs[0], frame.outputs[0]);
            }};
}

} // namespace

extern const CpuFusedOp kChannelShuffle{countChannelShuffleSteps, makeChannelShuffle};

} // namespace placelens::cpu
