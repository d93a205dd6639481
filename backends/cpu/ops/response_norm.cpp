#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/kernel_factory.h"

namespace placelens::cpu {
namespace {

/// The `size` attribute must be odd: oneDNN and ONNX center an even-sized window differently.
bool supportsResponseNorm(const Graph& graph, const Node& node)
{
    const std::int64_t windowSize = node.attributes.getInt("size", 0);
    return isAllFloat32(graph, node) && graph.getType(node.getInput(0)).getRank() == 4 && windowSize > 0 &&
           windowSize % 2 == 1;
}

Kernel makeResponseNorm(const KernelContext& context, const Node& node)
{
    // oneDNN's channels-first kernel keeps a running sum over channels, in which a large value or a NaN persists.
    const Operand input{.value = node.getInput(0), .format = {.channelsLast = true}};
    const dnnl::memory::desc desc = makeDnnlFloatDesc(context.graph.getShape(input.value), input.format);
    const Attributes& attributes = node.attributes;
    DnnlPrimitive primitive(dnnl::lrn_forward::primitive_desc(
        getDnnlEngine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::lrn_across_channels, desc, desc,
        attributes.getInt("size", 0), attributes.getFloat("alpha", 1e-4F), attributes.getFloat("beta", 0.75F),
        attributes.getFloat("bias", 1), makeDnnlAttributes()));
    primitive.declareArgument(DNNL_ARG_SRC, desc);
    primitive.declareArgument(DNNL_ARG_DST, desc);
    return primitive.toKernel({input}, {{.value = node.getOutput(0), .format = input.format}});
}

} // namespace

extern const CpuOp kResponseNorm{supportsResponseNorm, makeResponseNorm};

} // namespace placelens::cpu
