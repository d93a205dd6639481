#include "backends/cpu/legalization.h"

#include "core/model/upcast.h"

#include <algorithm>

namespace placelens::cpu {
namespace {

Kernel makeUpcastKernel(const KernelContext& context, const KernelChoice& choice)
{
    KernelContext upcastContext{*context.graph.upcastGraph, context.options,
                                [&](ValueId value) { return upcastToFloat32(context.getConstant(value)); },
                                context.formats};
    for (auto& [value, format] : upcastContext.formats)
        format.isUpcast = false;

    Kernel kernel = choice.makeKernel(upcastContext);
    for (auto* operands : {&kernel.inputs, &kernel.outputs}) {
        for (Operand& operand : *operands)
            operand.format.isUpcast = isHalfPrecision(context.graph.getType(operand.value).dtype);
    }
    return kernel;
}

bool hasUpcastInput(const KernelContext& context, std::span<const Node> steps)
{
    return std::ranges::any_of(steps, [&](const Node& step) {
        return std::ranges::any_of(step.inputs,
                                   [&](ValueId value) { return context.getCurrentOperand(value).format.isUpcast; });
    });
}

} // namespace

std::optional<KernelChoice> chooseLegalizedKernel(const Graph& graph, std::span<const Node> steps)
{
    auto directChoice = selectDirectKernel(graph, steps);
    const auto downcast = std::ranges::find_if(steps, [&](const Node& step) { return isDowncast(graph, step); });
    const auto upcastChoice = selectDirectKernel(*graph.upcastGraph, {steps.begin(), downcast});
    if (!upcastChoice || !usesHalfPrecision(graph, steps.first(upcastChoice->stepCount)) ||
        (directChoice && directChoice->stepCount > upcastChoice->stepCount))
        return directChoice;

    // A data-movement kernel supports any type, so use the variant that needs no cast.
    if (directChoice && directChoice->stepCount < upcastChoice->stepCount)
        directChoice.reset();
    return KernelChoice{
        upcastChoice->stepCount,
        [directChoice, upcastChoice, fusedSteps = steps.first(upcastChoice->stepCount)](const KernelContext& context) {
            return directChoice && !hasUpcastInput(context, fusedSteps) ? directChoice->makeKernel(context)
                                                                        : makeUpcastKernel(context, *upcastChoice);
        }};
}

} // namespace placelens::cpu
