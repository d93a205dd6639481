#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"

#include <limits>

namespace placelens::cpu {
namespace {

/// Sets the operands and run function of `kernel`. `getPostOp` returns the PostOp to apply for a given Frame.
template <typename GetPostOp>
Kernel makePointwiseKernel(const KernelContext& context, const Node& node, Kernel kernel, GetPostOp getPostOp)
{
    const Operand input = asFloat32(context, node.getInput(0));
    kernel.name = "cpu:pointwise";
    kernel.inputs = {input};
    kernel.outputs = {{.value = node.getOutput(0), .format = input.format}};
    kernel.run = [getPostOp, elementCount = context.graph.getType(input.value).getElementCount()](const Frame& frame) {
        const PostOp op = getPostOp(frame);
        parallelFor(elementCount, 2, [&](std::int64_t begin, std::int64_t end) {
            applyPointwise(op, {frame.inputs[0].as<float>() + begin}, {}, {frame.outputs[0].as<float>() + begin},
                           {1, end - begin});
        });
    };
    return kernel;
}

bool supportsActivation(const Graph& graph, const Node& node)
{
    return matchActivation(graph, node).has_value();
}

Kernel makeActivation(const KernelContext& context, const Node& node)
{
    Kernel kernel;
    const PostOp op = context.applyApproximation(*matchActivation(context.graph, node), kernel);
    return makePointwiseKernel(context, node, kernel, [op](const Frame& /*frame*/) { return op; });
}

Kernel makeRuntimeClip(const KernelContext& context, const Node& node)
{
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const bool hasMin = node.getInput(1) != kNoValue;
    const bool hasMax = node.getInput(2) != kNoValue;
    Kernel kernel = makePointwiseKernel(context, node, {}, [=](const Frame& frame) {
        return makeClipPostOp(hasMin ? *frame.inputs[1].as<float>() : -kInfinity,
                              hasMax ? *frame.inputs.back().as<float>() : kInfinity);
    });
    for (const ValueId bound : {node.getInput(1), node.getInput(2)}) {
        if (bound != kNoValue)
            kernel.inputs.push_back({bound});
    }
    return kernel;
}

} // namespace

extern const CpuOp kActivation{supportsActivation, makeActivation};
extern const CpuOp kRuntimeClip{isAllFloat32, makeRuntimeClip};

} // namespace placelens::cpu
