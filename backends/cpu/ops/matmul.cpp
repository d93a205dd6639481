#include "core/fusion/matmul.h"

#include "backends/cpu/dnnl_epilogue.h"
#include "backends/cpu/formats.h"
#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/thread_scratch.h"

namespace placelens::cpu {
namespace {

/// General float32 MatMul. Constant right-hand matrices are packed once, and non-constant ones per panel in each run.
class MatMulKernel
{
public:
    MatMulKernel(const KernelContext& context, const FusedMatMul& matMul, Kernel& kernel)
        : m_left(matMul.lhs.view)
        , m_right(matMul.rhs.view)
        , m_dims{m_left.size(), m_left.getExtent().rowCount, m_left.getExtent().columnCount,
                 m_right.getExtent().columnCount}
        , m_epilogue(context, matMul.postOps, m_dims.columnCount, {}, kernel)
    {
        std::vector<Operand>& inputs = kernel.inputs;
        inputs.push_back({matMul.lhs.base});
        m_leftInputIndex = inputs.size() - 1;
        // Packing could multiply the size of matrices that are broadcast or have fewer columns than a panel.
        const bool isCompact =
            m_dims.columnCount >= getPanelWidth() &&
            getElementCount(matMul.rhs.view.getShape()) <= context.graph.getType(matMul.rhs.base).getElementCount();
        if (context.graph.isConstant(matMul.rhs.base) && (m_dims.batchSize == 1 || isCompact)) {
            const Tensor weights = context.getConstant(matMul.rhs.base).ensureAligned();
            for (std::int64_t batchIndex = 0; batchIndex < m_dims.batchSize; ++batchIndex)
                m_packedWeights.push_back(packConstant(m_right.getMatrix(weights.getValues<float>().data(), batchIndex),
                                                       m_right.getExtent()));
        } else {
            inputs.push_back({matMul.rhs.base});
        }
    }

    std::size_t getScratchBytes() const
    {
        return m_packedWeights.empty() ? computeThreadScratchBytes(getFloatsPerPanel()) : 0;
    }

    void operator()(const Frame& frame)
    {
        Gemm baseGemm{.result = {frame.outputs[0].as<float>(), m_dims.columnCount}, .depth = m_dims.depth};
        m_epilogue.bind(frame, baseGemm);
        forEachStrip(m_dims, [&](std::int64_t batchIndex, Strip strip) {
            // Row indices span the entire batch, to match the indexing of the epilogue's operands.
            Gemm gemm = baseGemm;
            gemm.left = m_left.getMatrix(frame.inputs[m_leftInputIndex].as<const float>(), batchIndex)
                            .getSubmatrix(strip.firstRow, 0);
            strip.firstRow += batchIndex * m_dims.rowCount;
            multiplyStrip(gemm, strip, getPanel(frame, batchIndex, strip));
        });
    }

private:
    std::int64_t getFloatsPerPanel() const { return m_dims.depth * getPanelWidth(); }

    const float* getPanel(const Frame& frame, std::int64_t batchIndex, const Strip& strip) const
    {
        if (!m_packedWeights.empty())
            return m_packedWeights[static_cast<std::size_t>(batchIndex)].get() + m_dims.depth * strip.firstColumn;
        float* panel = getThreadScratch(frame.scratch, getFloatsPerPanel());
        packPanels(
            m_right.getMatrix(frame.inputs.back().as<const float>(), batchIndex).getSubmatrix(0, strip.firstColumn),
            {m_dims.depth, strip.extent.columnCount}, panel);
        return panel;
    }

    MatrixStack m_left;
    MatrixStack m_right;
    MatMulDims m_dims;
    GemmEpilogue m_epilogue;
    std::size_t m_leftInputIndex = 0;
    std::vector<std::shared_ptr<const float>> m_packedWeights;
};

/// Only a MatMul with constant weights uses bf16. With two activations, the casts would cancel the speedup.
bool shouldUseBf16(const KernelContext& context, const FusedMatMul& matMul)
{
    const Graph& graph = context.graph;
    const auto coversBaseTensor = [&](const TracedOperand& operand) {
        return getElementCount(operand.view.getShape()) == graph.getType(operand.base).getElementCount();
    };
    return context.options.precision == Precision::Bf16 && graph.isConstant(matMul.rhs.base) &&
           matMul.rhs.view.getRank() == 2 && coversBaseTensor(matMul.rhs) && matMul.lhs.view.isContiguous();
}

Kernel makeBf16MatMul(const KernelContext& context, const FusedMatMul& matMul)
{
    const MatrixStack rightMatrices(matMul.rhs.view);
    const auto [depth, columnCount] = rightMatrices.getExtent();
    const Shape resultShape{matMul.lhs.view.getShape().front(), columnCount};
    const Operand left{.value = matMul.lhs.base, .format = {.bf16 = true}};

    std::span<const PostOp> postOps = matMul.postOps;
    const bool hasBias = !postOps.empty() && postOps.front().isBias();
    const DnnlEpilogue epilogue(context, postOps.subspan(hasBias ? 1 : 0), resultShape, false);
    const Operand result{.value = matMul.result,
                         .format = {.bf16 = epilogue.allowsBf16Result() && prefersBf16(context, matMul.result)}};
    const dnnl::matmul::primitive_desc descriptor(
        getDnnlEngine(), makeDnnlFloatDesc({resultShape[0], depth}, left.format),
        {{depth, columnCount}, dnnl::memory::data_type::bf16, dnnl::memory::format_tag::any},
        hasBias ? makeDnnlFloatDesc({1, columnCount}) : dnnl::memory::desc(),
        makeDnnlFloatDesc(resultShape, result.format), epilogue.getAttributes());

    DnnlPrimitive primitive(descriptor);
    const Tensor weights = context.getConstant(matMul.rhs.base).ensureAligned();
    const SourceMatrix weightMatrix = rightMatrices.getMatrix(weights.getValues<float>().data(), 0);
    const Shape strides{depth == 1 ? columnCount : weightMatrix.rowStride, weightMatrix.columnStride};
    primitive.bindPackedWeights(DNNL_ARG_WEIGHTS, {{depth, columnCount}, dnnl::memory::data_type::f32, strides},
                                weightMatrix.data, descriptor.weights_desc());
    std::vector<Operand> inputs{left};
    primitive.declareArgument(DNNL_ARG_SRC, descriptor.src_desc());
    if (hasBias) {
        inputs.push_back({postOps.front().operand});
        primitive.declareArgument(DNNL_ARG_BIAS, descriptor.bias_desc());
    }
    Kernel kernel = epilogue.makeKernel(context, primitive, inputs, result);
    kernel.isApproximate = true;
    return kernel;
}

std::size_t countMatMulSteps(const Graph& graph, std::span<const Node> steps)
{
    const auto matMul = matchMatMul(graph, steps);
    return matMul ? matMul->stepCount : 0;
}

Kernel makeMatMul(const KernelContext& context, std::span<const Node> steps)
{
    const FusedMatMul matMul = *matchMatMul(context.graph, steps);
    if (shouldUseBf16(context, matMul))
        return makeBf16MatMul(context, matMul);
    Kernel kernel{.name = "cpu:gemm", .outputs = {{matMul.result}}};
    MatMulKernel matMulKernel(context, matMul, kernel);
    kernel.scratchBytes = matMulKernel.getScratchBytes();
    kernel.run = std::move(matMulKernel);
    return kernel;
}

} // namespace

extern const CpuFusedOp kMatMul{countMatMulSteps, makeMatMul};

} // namespace placelens::cpu
