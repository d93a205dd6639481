#include "backends/cpu/quantized_layer.h"

#include "backends/cpu/dnnl_window.h"
#include "backends/cpu/int8.h"
#include "core/model/op_geometry.h"

namespace placelens::cpu {
namespace {

/// Builds the oneDNN primitive for a quantized MatMul or convolution.
class QuantizedLayerBuilder
{
public:
    QuantizedLayerBuilder(const Graph& graph, const QuantizedLayer& layer)
        : m_graph(graph)
        , m_layer(layer)
        , m_node(layer.node)
    {}

    DnnlPrimitive buildMatMul(const MatMulDims& matMulDims) const
    {
        const Shape dims = {matMulDims.depth, matMulDims.columnCount};
        const Shape biasShape = {1, matMulDims.columnCount};
        const dnnl::matmul::primitive_desc descriptor(
            getDnnlEngine(),
            makeDnnlDesc({getSourceType(), Shape{matMulDims.batchSize * matMulDims.rowCount, matMulDims.depth}}),
            makeWeightsDesc(dims, dnnl::memory::format_tag::any), makeBiasDesc(biasShape),
            makeDnnlFloatDesc({matMulDims.batchSize * matMulDims.rowCount, matMulDims.columnCount}),
            makeAttributes(1 << 1));
        const bool isTransposed = m_node.attributes.getInt("transB", 0) != 0;
        return buildPrimitive(
            descriptor,
            makeWeightsDesc(dims, isTransposed ? dnnl::memory::format_tag::ba : dnnl::memory::format_tag::ab),
            biasShape);
    }

    DnnlPrimitive buildConvolution() const
    {
        const Window window = getSlidingWindow(m_graph, m_node).value();
        const DnnlWindow dnnlWindow(window);
        Shape dims = m_layer.weights.getShape();
        const Shape biasShape = {dims[0]};
        const std::int64_t groupCount = m_node.attributes.getInt("group", 1);
        if (groupCount > 1) {
            dims[0] /= groupCount;
            dims.insert(dims.begin(), groupCount);
        }
        const HostFormat format{.channelsLast = true};
        const dnnl::convolution_forward::primitive_desc descriptor(
            getDnnlEngine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
            makeDnnlDesc({getSourceType(), m_graph.getShape(m_node.getInput(0))}, format),
            makeWeightsDesc(dims, dnnl::memory::format_tag::any), makeBiasDesc(biasShape),
            makeDnnlFloatDesc(m_graph.getShape(m_node.getOutput(0)), format), window.strides, dnnlWindow.dilations,
            dnnlWindow.padsBegin, dnnlWindow.padsEnd, makeAttributes(groupCount > 1 ? 0b11 : 0b1));
        return buildPrimitive(descriptor, makeDnnlDesc({m_layer.weights.getDataType(), dims}), biasShape);
    }

private:
    bool isInteger() const { return m_layer.weights.getDataType() == DataType::Int8; }

    DataType getSourceType() const
    {
        if (!isInteger())
            return DataType::Float32;
        return m_layer.activation.isSigned ? DataType::Int8 : DataType::UInt8;
    }

    dnnl::memory::desc makeWeightsDesc(const Shape& dims, dnnl::memory::format_tag tag) const
    {
        return {dims, isInteger() ? dnnl::memory::data_type::s8 : dnnl::memory::data_type::f32, tag};
    }

    dnnl::memory::desc makeBiasDesc(const Shape& shape) const
    {
        return m_layer.bias ? makeDnnlFloatDesc(shape) : dnnl::memory::desc();
    }

    /// `channelAxisMask` selects the weight axes that form the output channel.
    dnnl::primitive_attr makeAttributes(int channelAxisMask) const
    {
        dnnl::primitive_attr attributes = makeDnnlAttributes();
        if (!isInteger())
            return attributes;
        attributes.set_scales_mask(DNNL_ARG_SRC, 0);
        attributes.set_scales_mask(DNNL_ARG_WEIGHTS,
                                   m_layer.weightScales.getType().getElementCount() == 1 ? 0 : channelAxisMask);
        if (m_layer.activation.zeroPoint != 0)
            attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
        return attributes;
    }

    DnnlPrimitive buildPrimitive(const dnnl::primitive_desc_base& descriptor,
                                 const dnnl::memory::desc& plainWeightsDesc, const Shape& biasShape) const
    {
        DnnlPrimitive primitive(descriptor);
        primitive.bindPackedWeights(DNNL_ARG_WEIGHTS, plainWeightsDesc, m_layer.weights.getBytes().data(),
                                    descriptor.weights_desc(0));
        if (isInteger()) {
            const Quantization& activation = m_layer.activation;
            bindConstantCopy(primitive, DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC,
                             Tensor::fromVector(DataType::Float32, {1}, std::vector{activation.scale}), {1});
            bindConstantCopy(primitive, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, m_layer.weightScales,
                             {m_layer.weightScales.getType().getElementCount()});
            if (activation.zeroPoint != 0)
                bindZeroPoint(primitive, DNNL_ARG_SRC, activation.zeroPoint);
        }
        if (m_layer.bias)
            bindConstantCopy(primitive, DNNL_ARG_BIAS, *m_layer.bias, biasShape);
        primitive.declareArgument(DNNL_ARG_SRC, descriptor.src_desc(0));
        primitive.declareArgument(DNNL_ARG_DST, descriptor.dst_desc(0));
        return primitive;
    }

    const Graph& m_graph;
    const QuantizedLayer& m_layer;
    const Node& m_node;
};

} // namespace

Quantization getQuantization(const Graph& graph, ValueId quantizedValue, ValueId scale, ValueId zeroPoint)
{
    return {static_cast<float>(graph.getScalar(scale).value()),
            zeroPoint == kNoValue ? 0 : static_cast<std::int32_t>(graph.getScalar(zeroPoint).value()),
            graph.getType(quantizedValue).dtype == DataType::Int8};
}

DnnlPrimitive makeQuantizedLayer(const Graph& graph, const QuantizedLayer& layer)
{
    const QuantizedLayerBuilder builder(graph, layer);
    const auto matMulDims = getMatMulDims(graph, layer.node);
    return matMulDims ? builder.buildMatMul(*matMulDims) : builder.buildConvolution();
}

} // namespace placelens::cpu
