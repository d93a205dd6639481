#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/kernel_factory.h"
#include "backends/runtime/memory.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <array>

// LSTM, GRU and RNN with their default activations.

namespace placelens::cpu {
namespace {

// ONNX input and output indices.
constexpr std::size_t kRnnX = 0;
constexpr std::size_t kRnnW = 1;
constexpr std::size_t kRnnR = 2;
constexpr std::size_t kRnnBias = 3;
constexpr std::size_t kRnnLengths = 4;
constexpr std::size_t kRnnInitialH = 5;
constexpr std::size_t kRnnInitialC = 6;
constexpr std::size_t kRnnPeepholes = 7;
constexpr std::size_t kRnnY = 0;
constexpr std::size_t kRnnFinalH = 1;
constexpr std::size_t kRnnFinalC = 2;

bool isBatchFirst(const Node& node)
{
    return node.attributes.getInt("layout", 0) != 0;
}

/// oneDNN lays out Y as [step, batch, direction], and ONNX as [step, direction, batch].
bool hasInterleavedDirections(const RnnDims& dims)
{
    return dims.directionCount > 1 && dims.batchSize > 1;
}

bool hasDefaultActivations(const Node& node, const RnnDims& dims)
{
    Attributes::Strings defaultActivations;
    for (std::int64_t direction = 0; direction < dims.directionCount; ++direction) {
        if (!node.isOp("RNN"))
            defaultActivations.emplace_back("Sigmoid");
        defaultActivations.resize(defaultActivations.size() + (node.isOp("LSTM") ? 2 : 1), "Tanh");
    }
    return !node.attributes.contains("activations") || node.attributes.getStrings("activations") == defaultActivations;
}

bool supportsRecurrence(const Graph& graph, const Node& node)
{
    const RnnDims dims = getRnnDims(graph, node).value();
    const auto isValidWeightInput = [&](std::size_t inputIndex, const Shape& shape) {
        const ValueId value = node.getInput(inputIndex);
        return value == kNoValue || (graph.isConstant(value) && graph.getShape(value) == shape);
    };
    const auto isValidStateInput = [&](std::size_t inputIndex) {
        return node.getInput(inputIndex) == kNoValue || graph.getType(node.getInput(inputIndex)).getElementCount() ==
                                                            dims.directionCount * dims.batchSize * dims.hiddenSize;
    };
    const ValueId sequenceLengths = node.getInput(kRnnLengths);
    const bool isFullLength =
        sequenceLengths == kNoValue ||
        (graph.isConstant(sequenceLengths) &&
         std::ranges::count(graph.getConstant(sequenceLengths).toIntegers(), dims.sequenceLength) == dims.batchSize);
    const std::int64_t rowCount = dims.gateCount * dims.hiddenSize;
    return graph.getType(node.getInput(kRnnX)).dtype == DataType::Float32 && isFullLength &&
           isValidWeightInput(kRnnW, {dims.directionCount, rowCount, dims.inputSize}) &&
           isValidWeightInput(kRnnR, {dims.directionCount, rowCount, dims.hiddenSize}) &&
           isValidWeightInput(kRnnBias, {dims.directionCount, 2 * rowCount}) &&
           isValidWeightInput(kRnnPeepholes, {dims.directionCount, 3 * dims.hiddenSize}) &&
           isValidStateInput(kRnnInitialH) && isValidStateInput(kRnnInitialC) && hasDefaultActivations(node, dims) &&
           !node.attributes.contains("clip") && node.attributes.getInt("input_forget", 0) == 0 &&
           !(isBatchFirst(node) && hasInterleavedDirections(dims));
}

/// ONNX orders an LSTM's gates as input, output, forget, cell, and oneDNN as input, forget, cell, output.
Shape getGateOrder(const Node& node)
{
    if (node.isOp("LSTM"))
        return {0, 2, 3, 1};
    return node.isOp("GRU") ? Shape{0, 1, 2} : Shape{0};
}

/// Builds the oneDNN primitive for one recurrent node.
class RecurrenceBuilder
{
public:
    RecurrenceBuilder(const KernelContext& context, const Node& node)
        : m_context(context)
        , m_node(node)
        , m_dims(getRnnDims(context.graph, node).value())
        , m_isLinearBeforeReset(node.isOp("GRU") && node.attributes.getInt("linear_before_reset", 0) != 0)
        , m_gateOrder(getGateOrder(node))
    {}

    /// The primitive's runtime arguments are the non-omitted inputs, the output sequence, and the final states.
    DnnlPrimitive build() const
    {
        const dnnl::rnn_primitive_desc_base descriptor = makePrimitiveDesc();
        DnnlPrimitive primitive(descriptor);
        primitive.bindPackedWeights(DNNL_ARG_WEIGHTS_LAYER,
                                    makeWeightsDesc(m_dims.inputSize, dnnl::memory::format_tag::ldgoi),
                                    reorderGates(kRnnW, m_gateOrder).data(), descriptor.weights_layer_desc());
        primitive.bindPackedWeights(DNNL_ARG_WEIGHTS_ITER,
                                    makeWeightsDesc(m_dims.hiddenSize, dnnl::memory::format_tag::ldgoi),
                                    reorderGates(kRnnR, m_gateOrder).data(), descriptor.weights_iter_desc());
        primitive.bindConstant(DNNL_ARG_BIAS, packWeights(makeBiasDesc(), computeBias().data(), makeBiasDesc()));
        if (m_node.getInput(kRnnPeepholes) != kNoValue)
            primitive.bindConstant(
                DNNL_ARG_WEIGHTS_PEEPHOLE,
                packWeights(makePeepholeDesc(), reorderGates(kRnnPeepholes, {0, 2, 1}).data(), makePeepholeDesc()));

        // oneDNN requires both LSTM states or neither, so a state that the node omits is bound to a zeroed buffer.
        const std::vector<float> zeros(makeStateDesc().get_size() / sizeof(float));
        const auto declareState = [&](int argument, ValueId value) {
            if (value != kNoValue)
                primitive.declareArgument(argument, makeStateDesc());
            else if (m_node.isOp("LSTM") || argument == DNNL_ARG_SRC_ITER || argument == DNNL_ARG_DST_ITER)
                primitive.bindConstant(argument, packWeights(makeStateDesc(), zeros.data(), makeStateDesc()));
        };
        primitive.declareArgument(DNNL_ARG_SRC_LAYER, descriptor.src_layer_desc());
        declareState(DNNL_ARG_SRC_ITER, m_node.getInput(kRnnInitialH));
        declareState(DNNL_ARG_SRC_ITER_C, m_node.getInput(kRnnInitialC));
        primitive.declareArgument(DNNL_ARG_DST_LAYER, descriptor.dst_layer_desc());
        declareState(DNNL_ARG_DST_ITER, m_node.getOutput(kRnnFinalH));
        declareState(DNNL_ARG_DST_ITER_C, m_node.getOutput(kRnnFinalC));
        return primitive;
    }

private:
    dnnl::rnn_primitive_desc_base makePrimitiveDesc() const
    {
        const auto propagationKind = dnnl::prop_kind::forward_inference;
        const auto inputDesc = makeSequenceDesc(m_dims.inputSize);
        const auto outputDesc = makeSequenceDesc(m_dims.directionCount * m_dims.hiddenSize);
        const auto layerWeightsDesc = makeWeightsDesc(m_dims.inputSize, dnnl::memory::format_tag::any);
        const auto recurrentWeightsDesc = makeWeightsDesc(m_dims.hiddenSize, dnnl::memory::format_tag::any);
        const auto stateDesc = makeStateDesc();
        if (m_node.isOp("LSTM"))
            return dnnl::lstm_forward::primitive_desc(getDnnlEngine(), propagationKind, getDirection(), inputDesc,
                                                      stateDesc, stateDesc, layerWeightsDesc, recurrentWeightsDesc,
                                                      makePeepholeDesc(), makeBiasDesc(), outputDesc, stateDesc,
                                                      stateDesc, makeDnnlAttributes());
        if (m_node.isOp("RNN"))
            return dnnl::vanilla_rnn_forward::primitive_desc(
                getDnnlEngine(), propagationKind, dnnl::algorithm::eltwise_tanh, getDirection(), inputDesc, stateDesc,
                layerWeightsDesc, recurrentWeightsDesc, makeBiasDesc(), outputDesc, stateDesc, makeDnnlAttributes());
        if (m_isLinearBeforeReset)
            return dnnl::lbr_gru_forward::primitive_desc(getDnnlEngine(), propagationKind, getDirection(), inputDesc,
                                                         stateDesc, layerWeightsDesc, recurrentWeightsDesc,
                                                         makeBiasDesc(), outputDesc, stateDesc, makeDnnlAttributes());
        return dnnl::gru_forward::primitive_desc(getDnnlEngine(), propagationKind, getDirection(), inputDesc, stateDesc,
                                                 layerWeightsDesc, recurrentWeightsDesc, makeBiasDesc(), outputDesc,
                                                 stateDesc, makeDnnlAttributes());
    }

    dnnl::rnn_direction getDirection() const
    {
        if (m_dims.directionCount > 1)
            return dnnl::rnn_direction::bidirectional_concat;
        return m_node.attributes.getString("direction", "") == "reverse"
                   ? dnnl::rnn_direction::unidirectional_right2left
                   : dnnl::rnn_direction::unidirectional_left2right;
    }

    dnnl::memory::desc makeSequenceDesc(std::int64_t featureCount) const
    {
        return {{m_dims.sequenceLength, m_dims.batchSize, featureCount},
                dnnl::memory::data_type::f32,
                isBatchFirst(m_node) ? dnnl::memory::format_tag::ntc : dnnl::memory::format_tag::tnc};
    }

    dnnl::memory::desc makeWeightsDesc(std::int64_t featureCount, dnnl::memory::format_tag tag) const
    {
        return {{1, m_dims.directionCount, featureCount, m_dims.gateCount, m_dims.hiddenSize},
                dnnl::memory::data_type::f32,
                tag};
    }

    dnnl::memory::desc makeRowsDesc(std::int64_t rowCount) const
    {
        return makeDnnlFloatDesc({1, m_dims.directionCount, rowCount, m_dims.hiddenSize});
    }
    dnnl::memory::desc makeBiasDesc() const { return makeRowsDesc(m_dims.gateCount + (m_isLinearBeforeReset ? 1 : 0)); }
    dnnl::memory::desc makeStateDesc() const { return makeRowsDesc(m_dims.batchSize); }
    dnnl::memory::desc makePeepholeDesc() const
    {
        return m_node.getInput(kRnnPeepholes) == kNoValue ? dnnl::memory::desc() : makeRowsDesc(3);
    }

    /// Returns the constant input `inputIndex` with each set of per-gate blocks permuted by `gateOrder`.
    std::vector<float> reorderGates(std::size_t inputIndex, const Shape& gateOrder) const
    {
        const Tensor tensor = m_context.getConstant(m_node.getInput(inputIndex)).ensureAligned();
        const auto values = tensor.getValues<float>();
        const auto blockSize =
            static_cast<std::size_t>(m_dims.hiddenSize * (tensor.getShape().size() > 2 ? tensor.getShape()[2] : 1));
        std::vector<float> reorderedValues;
        reorderedValues.reserve(values.size());
        for (std::size_t gateSetOffset = 0; gateSetOffset < values.size();
             gateSetOffset += blockSize * gateOrder.size()) {
            for (const std::int64_t gate : gateOrder)
                reorderedValues.append_range(
                    values.subspan(gateSetOffset + static_cast<std::size_t>(gate) * blockSize, blockSize));
        }
        return reorderedValues;
    }

    /// Returns the sum of ONNX's Wb and Rb biases. A GRU with linear_before_reset keeps the last gate's Rb separate.
    std::vector<float> computeBias() const
    {
        const auto hiddenSize = static_cast<std::size_t>(m_dims.hiddenSize);
        const std::size_t biasSize = m_gateOrder.size() * hiddenSize;
        const std::size_t summedCount = m_isLinearBeforeReset ? biasSize - hiddenSize : biasSize;
        const auto onnxBiases = m_node.getInput(kRnnBias) == kNoValue
                                    ? std::vector<float>(2 * biasSize * static_cast<std::size_t>(m_dims.directionCount))
                                    : reorderGates(kRnnBias, m_gateOrder);
        std::vector<float> result;
        for (std::size_t gateSetOffset = 0; gateSetOffset < onnxBiases.size(); gateSetOffset += 2 * biasSize) {
            for (std::size_t i = 0; i < biasSize; ++i)
                result.push_back(onnxBiases[gateSetOffset + i] +
                                 (i < summedCount ? onnxBiases[gateSetOffset + biasSize + i] : 0));
            result.append_range(
                std::span(onnxBiases).subspan(gateSetOffset + biasSize + summedCount, biasSize - summedCount));
        }
        return result;
    }

    const KernelContext& m_context;
    const Node& m_node;
    RnnDims m_dims;
    bool m_isLinearBeforeReset;
    Shape m_gateOrder;
};

void deinterleaveDirections(const RnnDims& dims, const float* interleavedY, float* y)
{
    for (std::int64_t timeStep = 0; timeStep < dims.sequenceLength; ++timeStep) {
        for (std::int64_t direction = 0; direction < dims.directionCount; ++direction) {
            for (std::int64_t batchIndex = 0; batchIndex < dims.batchSize; ++batchIndex) {
                const std::int64_t sourceRow =
                    (timeStep * dims.batchSize + batchIndex) * dims.directionCount + direction;
                y = std::copy_n(interleavedY + sourceRow * dims.hiddenSize, dims.hiddenSize, y);
            }
        }
    }
}

Kernel makeRecurrence(const KernelContext& context, const Node& node)
{
    const DnnlPrimitive primitive = RecurrenceBuilder(context, node).build();
    const RnnDims dims = getRnnDims(context.graph, node).value();
    const bool hasY = node.getOutput(kRnnY) != kNoValue;
    const bool isYInScratch = !hasY || hasInterleavedDirections(dims);
    const auto yBytes =
        static_cast<std::size_t>(dims.sequenceLength * dims.batchSize * dims.directionCount * dims.hiddenSize) *
        sizeof(float);
    const std::size_t yOffset = alignSize(primitive.getScratchBytes());

    Kernel kernel{.name = primitive.getName(), .scratchBytes = yOffset + (isYInScratch ? yBytes : 0)};
    for (const std::size_t inputIndex : {kRnnX, kRnnInitialH, kRnnInitialC}) {
        if (node.getInput(inputIndex) != kNoValue)
            kernel.inputs.push_back({node.getInput(inputIndex)});
    }
    for (const ValueId output : node.outputs) {
        if (output != kNoValue)
            kernel.outputs.push_back({output});
    }
    kernel.run = [=](const Frame& frame) {
        const Buffer y = isYInScratch ? frame.scratch.addOffset(yOffset) : frame.outputs[0];
        std::array<Buffer, 6> buffers;
        Buffer* buffersEnd = std::ranges::copy(frame.inputs, buffers.data()).out;
        *buffersEnd++ = y;
        buffersEnd = std::ranges::copy(frame.outputs.subspan(hasY ? 1 : 0), buffersEnd).out;
        primitive.run({buffers.data(), buffersEnd}, frame.scratch);
        if (hasY && isYInScratch)
            deinterleaveDirections(dims, y.as<float>(), frame.outputs[0].as<float>());
    };
    return kernel;
}

} // namespace

extern const CpuOp kRecurrence{supportsRecurrence, makeRecurrence};

} // namespace placelens::cpu
