#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/dnnl_window.h"
#include "backends/cpu/kernel_factory.h"
#include "core/fusion/strided_view.h"

namespace placelens::cpu {
namespace {

bool supportsTransposedConvolution(const Graph& graph, const Node& node)
{
    if (!isAllFloat32(graph, node) || !hasDnnlRank(graph, node))
        return false;
    const Shape& filterShape = graph.getShape(node.getInput(1));
    const std::int64_t groupCount = node.attributes.getInt("group", 1);
    return groupCount >= 1 && filterShape[0] == graph.getShape(node.getInput(0))[1] &&
           filterShape[0] % groupCount == 0 &&
           (node.getInput(2) == kNoValue || graph.getShape(node.getInput(2)) == Shape{filterShape[1] * groupCount});
}

/// oneDNN's pads are the amounts cropped from each end of the full output. output_padding can make `padsEnd` negative.
struct TransposedWindow
{
    Shape strides;
    Shape dilations;
    Shape padsBegin;
    Shape padsEnd;
};

TransposedWindow computeTransposedWindow(const Graph& graph, const Node& node)
{
    const Shape& inputShape = graph.getShape(node.getInput(0));
    const std::size_t spatialRank = inputShape.size() - 2;
    const Attributes& attributes = node.attributes;
    const std::string autoPadMode = attributes.getString("auto_pad", "NOTSET");
    TransposedWindow window{.strides = attributes.getInts("strides", Shape(spatialRank, 1))};
    for (std::size_t axis = 0; axis < spatialRank; ++axis) {
        const std::int64_t dilation = attributes.getInts("dilations", Shape(spatialRank, 1)).at(axis);
        const std::int64_t fullSize = (inputShape[axis + 2] - 1) * window.strides.at(axis) +
                                      (graph.getShape(node.getInput(1))[axis + 2] - 1) * dilation + 1;
        const std::int64_t croppedSize = fullSize - graph.getShape(node.getOutput(0))[axis + 2];
        std::int64_t padBegin = attributes.getInts("pads", Shape(spatialRank, 0)).at(axis);
        if (autoPadMode.starts_with("SAME") || attributes.contains("output_shape")) {
            const std::int64_t totalPadding = std::max<std::int64_t>(
                croppedSize + attributes.getInts("output_padding", Shape(spatialRank, 0)).at(axis), 0);
            padBegin = autoPadMode == "SAME_UPPER" ? totalPadding / 2 : totalPadding - totalPadding / 2;
        }
        window.dilations.push_back(dilation - 1);
        window.padsBegin.push_back(padBegin);
        window.padsEnd.push_back(croppedSize - padBegin);
    }
    return window;
}

/// Maps ONNX's filter layout [input channels, filters per group] to oneDNN's [groups, filters, input channels].
dnnl::memory::desc makeTransposedFilterDesc(Shape dims, std::int64_t groupCount)
{
    dims[0] /= groupCount;
    dims.insert(dims.begin(), groupCount);
    Shape strides = computeRowMajorStrides(dims);
    std::swap(dims[1], dims[2]);
    std::swap(strides[1], strides[2]);
    if (groupCount == 1) {
        dims.erase(dims.begin());
        strides.erase(strides.begin());
    }
    return {dims, dnnl::memory::data_type::f32, strides};
}

Kernel makeTransposedConvolution(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const bool hasConstantWeights = graph.isConstant(node.getInput(1));
    const HostFormat format{.channelsLast = hasConstantWeights};
    const Shape& resultShape = graph.getShape(node.getOutput(0));
    const dnnl::memory::desc filterDesc =
        makeTransposedFilterDesc(graph.getShape(node.getInput(1)), node.attributes.getInt("group", 1));
    const dnnl::memory::desc anyLayoutDesc(filterDesc.get_dims(), filterDesc.get_data_type(),
                                           dnnl::memory::format_tag::any);
    const bool hasBias = node.getInput(2) != kNoValue;
    const TransposedWindow window = computeTransposedWindow(graph, node);
    const dnnl::deconvolution_forward::primitive_desc descriptor(
        getDnnlEngine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::deconvolution_direct,
        makeDnnlFloatDesc(graph.getShape(node.getInput(0)), format), hasConstantWeights ? anyLayoutDesc : filterDesc,
        hasBias ? makeDnnlFloatDesc({resultShape[1]}) : dnnl::memory::desc(), makeDnnlFloatDesc(resultShape, format),
        window.strides, window.dilations, window.padsBegin, window.padsEnd, makeDnnlAttributes());

    DnnlPrimitive primitive(descriptor);
    std::vector<Operand> inputs{{.value = node.getInput(0), .format = format}};
    primitive.declareArgument(DNNL_ARG_SRC, descriptor.src_desc());
    if (hasConstantWeights) {
        primitive.bindPackedWeights(DNNL_ARG_WEIGHTS, filterDesc,
                                    context.getConstant(node.getInput(1)).ensureAligned().getBytes().data(),
                                    descriptor.weights_desc());
    } else {
        inputs.push_back({node.getInput(1)});
        primitive.declareArgument(DNNL_ARG_WEIGHTS, filterDesc);
    }
    if (hasBias) {
        inputs.push_back({node.getInput(2)});
        primitive.declareArgument(DNNL_ARG_BIAS, descriptor.bias_desc());
    }
    primitive.declareArgument(DNNL_ARG_DST, descriptor.dst_desc());
    return primitive.toKernel(inputs, {{.value = node.getOutput(0), .format = format}});
}

} // namespace

extern const CpuOp kTransposedConvolution{supportsTransposedConvolution, makeTransposedConvolution};

} // namespace placelens::cpu
