#include "backends/cpu/formats.h"
#include "backends/cpu/strided_copy.h"
#include "core/model/op_geometry.h"

#include <ranges>

namespace placelens::cpu {
namespace {

bool supportsRearrangement(const Graph& graph, const Node& node)
{
    return isRearrangement(graph, node) && (isView(graph, node) || getElementBytes(graph, {node.getInput(0)}) > 0);
}

Kernel makeRearrangement(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    Operand input = context.getCurrentOperand(node.getInput(0));
    const StepLayout layout = selectRearrangementLayout(graph, node, input.format.channelsLast);
    input.format.channelsLast = layout.readsChannelsLast;
    const HostFormat format{layout.writesChannelsLast, input.format.bf16};
    if (isZeroCopyInLayout(graph, node, layout))
        return {"cpu:view", {input}, {{.value = node.getOutput(0), .format = format}}};

    Kernel kernel{.name = "cpu:copy", .inputs = {input}};
    std::vector<StridedCopy> copies;
    const std::vector<StridedView> sourceViews = getOutputViews(graph, node, makeOperandView(graph, input)).value();
    for (const auto& [result, sourceView] : std::views::zip(node.outputs, sourceViews)) {
        kernel.outputs.push_back({.value = result, .format = format});
        copies.emplace_back(sourceView, makeOperandView(graph, kernel.outputs.back()), getElementBytes(graph, input));
    }
    kernel.run = [copies](const Frame& frame) {
        for (std::size_t outputIndex = 0; outputIndex < copies.size(); ++outputIndex)
            copies[outputIndex](frame.inputs[0], frame.outputs[outputIndex]);
    };
    return kernel;
}

} // namespace

extern const CpuOp kRearrangement{supportsRearrangement, makeRearrangement};

} // namespace placelens::cpu
