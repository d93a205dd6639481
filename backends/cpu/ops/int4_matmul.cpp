#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/simd/int4.h"
#include "backends/cpu/thread_scratch.h"
#include "backends/runtime/memory.h"
#include "core/model/inner_matmuls.h"

#include <bit>
#include <cstring>
#include <utility>

// MatMulNBits with int4 weights, as used in language models. The weights remain int4 in memory.

namespace placelens::cpu {
namespace {

struct Int4Operands
{
    explicit Int4Operands(const Node& node)
        : weights(node.getInput(1))
        , scales(node.getInput(2))
        , zeroPoints(node.getInput(3))
        , bias(node.getInput(5))
        , depth(node.attributes.getInt("K", 0))
        , columnCount(node.attributes.getInt("N", 0))
    {
        const std::int64_t blockSize = std::max<std::int64_t>(node.attributes.getInt("block_size", 0), 1);
        layout = {ceilDivide(depth, blockSize), blockSize, zeroPoints != kNoValue};
    }

    ValueId weights;
    ValueId scales;
    ValueId zeroPoints; // float32, or int4 with each column padded to a byte boundary.
    ValueId bias;
    std::int64_t depth;
    std::int64_t columnCount;
    Int4Layout layout;
};

std::shared_ptr<const float> packInt4Weights(const KernelContext& context, const Int4Operands& operands)
{
    const Int4Layout& layout = operands.layout;
    const Tensor weights = context.getConstant(operands.weights);
    const Tensor scales = context.getConstant(operands.scales).ensureAligned();
    const Tensor zeroPoints =
        layout.hasZeroPoints ? context.getConstant(operands.zeroPoints).ensureAligned() : Tensor();
    const auto getZeroPoint = [&](std::int64_t column, std::int64_t block) {
        if (zeroPoints.getDataType() == DataType::Float32)
            return zeroPoints.getValues<float>()[column * layout.blockCount + block];
        const unsigned packedPair =
            zeroPoints.getValues<std::uint8_t>()[column * ceilDivide(layout.blockCount, 2) + block / 2];
        return static_cast<float>(block % 2 == 0 ? packedPair & 15U : packedPair >> 4U);
    };

    const std::int64_t panelWidth = getPanelWidth();
    const std::int64_t panelCount = ceilDivide(operands.columnCount, panelWidth);
    const std::int64_t floatsPerPanel = layout.blockCount * layout.getRowsPerBlock() * panelWidth;
    const auto packedWeights = std::static_pointer_cast<float>(
        allocateWeights(static_cast<std::size_t>(panelCount * floatsPerPanel) * sizeof(float)));
    parallelFor(panelCount, floatsPerPanel, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t column = begin * panelWidth; column < std::min(end * panelWidth, operands.columnCount);
             ++column) {
            const std::byte* source = weights.getBytes().data() + column * layout.getDepth() / 2;
            float* target = packedWeights.get() + column / panelWidth * floatsPerPanel + column % panelWidth;
            const auto appendWord = [&](auto value) {
                std::memcpy(std::exchange(target, target + panelWidth), &value, sizeof(float));
            };
            for (std::int64_t block = 0; block < layout.blockCount; ++block) {
                appendWord(scales.getValues<float>()[column * layout.blockCount + block]);
                if (layout.hasZeroPoints)
                    appendWord(getZeroPoint(column, block));
                for (std::int64_t blockOffset = 0; blockOffset < layout.blockSize;
                     blockOffset += kInt4PerWord, source += sizeof(std::uint32_t)) {
                    std::uint32_t word = 0;
                    std::memcpy(&word, source, sizeof(word));
                    appendWord(interleaveInt4(word));
                }
            }
        }
    });
    return packedWeights;
}

class Int4MatMulKernel
{
public:
    Int4MatMulKernel(const KernelContext& context, const Node& node)
        : m_operands(node)
        , m_dims{1, context.graph.getType(node.getInput(0)).getElementCount() / m_operands.depth, m_operands.depth,
                 m_operands.columnCount}
        , m_packedWeights(packInt4Weights(context, m_operands))
        , m_quantizesActivations(quantizesActivations(node))
    {}

    std::size_t getScratchBytes() const
    {
        if (m_quantizesActivations)
            return static_cast<std::size_t>(m_dims.rowCount) *
                   (getLayout().getDepth() + getLayout().blockCount * sizeof(BlockScale));
        return computeThreadScratchBytes(getLayout().getDepth() * getPanelWidth());
    }

    void operator()(const Frame& frame) const
    {
        const Gemm baseGemm{.left = {frame.inputs[0].as<const float>(), m_dims.depth},
                            .result = {frame.outputs[0].as<float>(), m_dims.columnCount},
                            .depth = m_dims.depth,
                            .bias = m_operands.bias == kNoValue ? nullptr : frame.inputs[1].as<const float>()};
        if (m_quantizesActivations)
            multiplyInInt8(baseGemm, frame.scratch);
        else
            multiplyInFloat32(baseGemm, frame.scratch);
    }

private:
    const Int4Layout& getLayout() const { return m_operands.layout; }
    const float* getPanel(const Strip& strip) const
    {
        return m_packedWeights.get() + strip.firstColumn * getLayout().blockCount * getLayout().getRowsPerBlock();
    }

    void multiplyInInt8(const Gemm& baseGemm, Buffer scratch) const
    {
        const QuantizedRows quantizedLeft{
            scratch.as<std::int8_t>(),
            scratch.addOffset(static_cast<std::size_t>(m_dims.rowCount * getLayout().getDepth())).as<BlockScale>()};
        parallelFor(m_dims.rowCount, m_dims.depth, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t row = begin; row < end; ++row)
                quantizeBlocks(getLayout(), {baseGemm.left.getRow(row), static_cast<std::size_t>(m_dims.depth)},
                               quantizedLeft.advanceRows(getLayout(), row));
        });
        forEachStrip(m_dims, [&](std::int64_t /*batchIndex*/, const Strip& strip) {
            multiplyInt4(getLayout(), quantizedLeft.advanceRows(getLayout(), strip.firstRow), getPanel(strip),
                         baseGemm.bias ? baseGemm.bias + strip.firstColumn : nullptr,
                         baseGemm.result.getSubmatrix(strip.firstRow, strip.firstColumn), strip.extent);
        });
    }

    void multiplyInFloat32(const Gemm& baseGemm, Buffer scratch) const
    {
        forEachStrip(m_dims, [&](std::int64_t /*batchIndex*/, const Strip& strip) {
            float* unpackedPanel = getThreadScratch(scratch, getLayout().getDepth() * getPanelWidth());
            unpackInt4Panel(getLayout(), getPanel(strip), strip.extent.columnCount, unpackedPanel);
            Gemm gemm = baseGemm;
            gemm.left = baseGemm.left.getSubmatrix(strip.firstRow, 0);
            multiplyStrip(gemm, strip, unpackedPanel);
        });
    }

    Int4Operands m_operands;
    MatMulDims m_dims;
    std::shared_ptr<const float> m_packedWeights;
    bool m_quantizesActivations;
};

bool supportsInt4MatMul(const Graph& graph, const Node& node)
{
    const Int4Operands operands(node);
    const Int4Layout& layout = operands.layout;
    const TensorType& leftType = graph.getType(node.getInput(0));
    if (node.attributes.getInt("bits", 4) != 4 || node.getInput(4) != kNoValue || leftType.dtype != DataType::Float32 ||
        leftType.getRank() == 0 || leftType.shape->back() != operands.depth || layout.blockSize < 16 ||
        layout.blockSize > 1024 || !std::has_single_bit(static_cast<std::uint64_t>(layout.blockSize)))
        return false;
    const auto isValidConstant = [&](ValueId value, DataType dtype, std::int64_t elementsPerColumn) {
        return graph.isConstant(value) && graph.getType(value).dtype == dtype &&
               graph.getType(value).getElementCount() == operands.columnCount * elementsPerColumn;
    };
    return isValidConstant(operands.weights, DataType::UInt8, layout.getDepth() / 2) &&
           isValidConstant(operands.scales, DataType::Float32, layout.blockCount) &&
           (operands.bias == kNoValue || isValidConstant(operands.bias, DataType::Float32, 1)) &&
           (!layout.hasZeroPoints || isValidConstant(operands.zeroPoints, DataType::Float32, layout.blockCount) ||
            isValidConstant(operands.zeroPoints, DataType::UInt8, ceilDivide(layout.blockCount, 2)));
}

Kernel makeInt4MatMul(const KernelContext& context, const Node& node)
{
    const Int4MatMulKernel matMulKernel(context, node);
    Kernel kernel{.name = quantizesActivations(node) ? "cpu:gemm_int4:int8" : "cpu:gemm_int4:f32",
                  .inputs = {{node.getInput(0)}},
                  .outputs = {{node.getOutput(0)}},
                  .run = matMulKernel,
                  .scratchBytes = matMulKernel.getScratchBytes()};
    if (node.getInput(5) != kNoValue)
        kernel.inputs.push_back({node.getInput(5)});
    return kernel;
}

} // namespace

extern const CpuOp kInt4MatMul{supportsInt4MatMul, makeInt4MatMul};

} // namespace placelens::cpu
