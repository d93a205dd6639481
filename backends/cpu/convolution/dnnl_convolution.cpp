#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/dnnl_epilogue.h"
#include "backends/cpu/dnnl_window.h"
#include "backends/cpu/formats.h"

namespace placelens::cpu {

/// Runtime weights are not packed. In that case oneDNN is fastest on channels-first tensors.
Kernel makeDnnlConvolution(const KernelContext& context, const Convolution& conv)
{
    const Graph& graph = context.graph;
    const bool isPacked = conv.weights.has_value();
    const bool isBf16 = isPacked && context.options.precision == Precision::Bf16;
    const Operand input{.value = conv.node.getInput(0), .format = {isPacked, isBf16}};
    const Shape& shape = graph.getShape(conv.epilogue.result);
    const DnnlEpilogue epilogue(context, conv.epilogue.postOps, shape, isPacked);
    const Operand result{
        .value = conv.epilogue.result,
        .format = {isPacked, isBf16 && epilogue.allowsBf16Result() && prefersBf16(context, conv.epilogue.result)}};

    Shape filterShape = graph.getShape(conv.node.getInput(1));
    if (conv.groupCount > 1) {
        filterShape[0] /= conv.groupCount;
        filterShape.insert(filterShape.begin(), conv.groupCount);
    }
    const dnnl::memory::desc sourceDesc = makeDnnlFloatDesc(graph.getShape(input.value), input.format);
    const dnnl::memory::desc biasDesc =
        isPacked || conv.node.getInput(2) != kNoValue ? makeDnnlFloatDesc({shape[1]}) : dnnl::memory::desc();
    const DnnlWindow window(conv.window);
    const dnnl::convolution_forward::primitive_desc descriptor(
        getDnnlEngine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, sourceDesc,
        isPacked ? dnnl::memory::desc(filterShape, sourceDesc.get_data_type(), dnnl::memory::format_tag::any)
                 : makeDnnlFloatDesc(filterShape),
        biasDesc, makeDnnlFloatDesc(shape, result.format), conv.window.strides, window.dilations, window.padsBegin,
        conv.window.padsEnd, epilogue.getAttributes());

    DnnlPrimitive primitive(descriptor);
    std::vector<Operand> inputs{input};
    primitive.declareArgument(DNNL_ARG_SRC, sourceDesc);
    if (isPacked) {
        primitive.bindPackedWeights(DNNL_ARG_WEIGHTS, makeDnnlFloatDesc(filterShape), conv.weights->filters.data(),
                                    descriptor.weights_desc());
        primitive.bindPackedWeights(DNNL_ARG_BIAS, biasDesc, conv.weights->bias.data(), biasDesc);
    } else {
        inputs.push_back({conv.node.getInput(1)});
        primitive.declareArgument(DNNL_ARG_WEIGHTS, descriptor.weights_desc());
        if (!biasDesc.is_zero()) {
            inputs.push_back({conv.node.getInput(2)});
            primitive.declareArgument(DNNL_ARG_BIAS, biasDesc);
        }
    }
    Kernel kernel = epilogue.makeKernel(context, primitive, inputs, result);
    kernel.isApproximate |= isBf16;
    return kernel;
}

} // namespace placelens::cpu
