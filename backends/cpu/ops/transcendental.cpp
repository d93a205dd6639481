#include "backends/cpu/formats.h"
#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"
#include "backends/cpu/simd/transcendentals.h"

#include <map>

namespace placelens::cpu {
namespace {

Kernel makeTranscendental(const KernelContext& context, const Node& node)
{
    const bool usesFastErf = node.isOp("Erf") && context.options.usesFastErf;
    static const std::map<std::string_view, decltype(&computeAccurateErf)> kFunctions{
        {"Erf", computeAccurateErf}, {"Exp", computeExp}, {"Log", computeLogarithm}, {"Softplus", computeSoftplus}};
    const auto runKernel = [function = usesFastErf ? computeFastErf : kFunctions.at(node.opType),
                            elementCount =
                                context.graph.getType(node.getInput(0)).getElementCount()](const Frame& frame) {
        parallelFor(elementCount, 2, [&](std::int64_t begin, std::int64_t end) {
            const auto* x = frame.inputs[0].as<const float>();
            function({x + begin, x + end}, frame.outputs[0].as<float>() + begin);
        });
    };
    const Operand input = asFloat32(context, node.getInput(0));
    return {.name = usesFastErf ? "cpu:fast_erf" : "cpu:special_function",
            .inputs = {input},
            .outputs = {{.value = node.getOutput(0), .format = input.format}},
            .run = runKernel,
            .isApproximate = usesFastErf};
}

} // namespace

extern const CpuOp kTranscendental{isAllFloat32, makeTranscendental};

} // namespace placelens::cpu
