#include "backends/cpu/formats.h"
#include "backends/cpu/strided_copy.h"
#include "core/model/op_geometry.h"

namespace placelens::cpu {
namespace {

bool supportsConcat(const Graph& graph, const Node& node)
{
    return getElementBytes(graph, {node.getOutput(0)}) > 0;
}

Kernel makeConcat(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const auto getFormat = [&](ValueId input) { return context.getCurrentOperand(input).format; };
    const Operand result{.value = node.getOutput(0),
                         .format = {std::ranges::any_of(node.inputs, &HostFormat::channelsLast, getFormat),
                                    std::ranges::all_of(node.inputs, &HostFormat::bf16, getFormat)}};
    const StridedView resultView = makeOperandView(graph, result);
    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 1), resultView.getRank());

    Kernel kernel{.name = "cpu:copy", .outputs = {result}};
    std::vector<StridedCopy> copies;
    std::int64_t axisOffset = 0;
    for (const ValueId value : node.inputs) {
        const Operand input{.value = value, .format = {getFormat(value).channelsLast, result.format.bf16}};
        const std::int64_t axisSize = graph.getShape(value)[axis];
        kernel.inputs.push_back(input);
        copies.emplace_back(makeOperandView(graph, input), resultView.sliceAxis(axis, axisOffset, axisSize).value(),
                            getElementBytes(graph, input));
        axisOffset += axisSize;
    }
    kernel.run = [copies](const Frame& frame) {
        for (std::size_t input = 0; input < copies.size(); ++input)
            copies[input](frame.inputs[input], frame.outputs[0]);
    };
    return kernel;
}

} // namespace

extern const CpuOp kConcat{supportsConcat, makeConcat};

} // namespace placelens::cpu
