#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <cmath>

// QuantizeLinear to integers of 2 to 16 bits, with per-tensor, per-channel or per-block scales.

namespace placelens::cpu {
namespace {

/// Accessor for bit-packed integers. The first integer occupies the least significant bits of a byte.
class PackedIntegers
{
public:
    explicit PackedIntegers(DataType dtype)
        : m_bitWidth(getBitWidth(dtype))
        , m_minValue(toString(dtype).starts_with('u') ? 0 : -(1 << (m_bitWidth - 1)))
    {}

    std::int32_t read(const std::uint8_t* bytes, std::int64_t index) const
    {
        const std::int32_t bitField = m_bitWidth == 16 ? reinterpret_cast<const std::uint16_t*>(bytes)[index]
                                                       : bytes[index * m_bitWidth / 8] >> (index * m_bitWidth % 8);
        return ((bitField - m_minValue) & getMask()) + m_minValue;
    }

    /// Rounds `scaledValue` with ties to even, and saturates. The integers of one byte must be written in order.
    void write(std::uint8_t* bytes, std::int64_t index, float scaledValue, std::int32_t zeroPoint) const
    {
        const auto lowerBound = static_cast<float>(m_minValue - zeroPoint);
        const float clampedValue =
            std::min(std::max(lowerBound, scaledValue), lowerBound + static_cast<float>(getMask()));
        const std::int32_t bitField = (static_cast<std::int32_t>(std::rint(clampedValue)) + zeroPoint) & getMask();
        if (m_bitWidth == 16) {
            reinterpret_cast<std::uint16_t*>(bytes)[index] = static_cast<std::uint16_t>(bitField);
            return;
        }
        std::uint8_t& byte = bytes[index * m_bitWidth / 8];
        const std::int64_t shift = index * m_bitWidth % 8;
        byte = static_cast<std::uint8_t>((shift == 0 ? 0 : byte) | bitField << shift);
    }

private:
    std::int32_t getMask() const { return (1 << m_bitWidth) - 1; }

    int m_bitWidth;
    std::int32_t m_minValue;
};

/// Maps elements to scale indices, with the tensor viewed as outer × axisSize × innerSize.
struct ScaleLayout
{
    std::int64_t axisSize = 1;
    std::int64_t innerSize = 1;
    std::int64_t blockSize = 0; // 0 means one scale per index along the quantization axis.

    /// Returns the scale index for `elementIndex`, and the number of consecutive elements from `elementIndex` that
    /// share that scale.
    std::pair<std::int64_t, std::int64_t> getScaleRun(std::int64_t elementIndex) const
    {
        const std::int64_t axisIndex = elementIndex / innerSize % axisSize;
        if (blockSize == 0)
            return {axisIndex, innerSize - elementIndex % innerSize};
        return {(elementIndex / innerSize / axisSize * ceilDivide(axisSize, blockSize) + axisIndex / blockSize) *
                        innerSize +
                    elementIndex % innerSize,
                innerSize == 1 ? std::min(blockSize - axisIndex % blockSize, axisSize - axisIndex) : 1};
    }
};

std::optional<ScaleLayout> findScaleLayout(const Graph& graph, const Node& node)
{
    Shape shape = graph.getShape(node.getInput(0));
    const Shape& scaleShape = graph.getShape(node.getInput(1));
    if (getElementCount(scaleShape) == 1)
        return ScaleLayout{.innerSize = getElementCount(shape)};
    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 1), shape.size());
    if (axis >= shape.size())
        return std::nullopt;
    const ScaleLayout layout{shape[axis], getElementCount(std::span(shape).subspan(axis + 1)),
                             node.attributes.getInt("block_size", 0)};
    if (layout.blockSize > 0)
        shape[axis] = ceilDivide(layout.axisSize, layout.blockSize);
    return scaleShape == (layout.blockSize == 0 ? Shape{layout.axisSize} : shape) && layout.blockSize >= 0
               ? std::optional(layout)
               : std::nullopt;
}

bool supportsPackedQuantization(const Graph& graph, const Node& node)
{
    const DataType resultType = graph.getType(node.getOutput(0)).dtype;
    const TensorType& scale = graph.getType(node.getInput(1));
    return toString(resultType).contains("int") && getBitWidth(resultType) <= 16 && scale.dtype == DataType::Float32 &&
           graph.getType(node.getInput(0)).dtype == DataType::Float32 && node.attributes.getInt("precision", 0) == 0 &&
           (node.getInput(2) == kNoValue ||
            graph.getType(node.getInput(2)).getElementCount() == scale.getElementCount()) &&
           findScaleLayout(graph, node);
}

Kernel makePackedQuantization(const KernelContext& context, const Node& node)
{
    Kernel kernel{
        .name = "cpu:quantize", .inputs = {{node.getInput(0)}, {node.getInput(1)}}, .outputs = {{node.getOutput(0)}}};
    if (node.getInput(2) != kNoValue)
        kernel.inputs.push_back({node.getInput(2)});
    const TensorType& resultType = context.graph.getType(node.getOutput(0));
    kernel.run = [packedIntegers = PackedIntegers(resultType.dtype), elementCount = resultType.getElementCount(),
                  layout = *findScaleLayout(context.graph, node)](const Frame& frame) {
        constexpr std::int64_t kMaxElementsPerByte = 4; // Ensures that no two threads write the same byte.
        const float* inputValues = frame.inputs[0].as<float>();
        auto* result = frame.outputs[0].as<std::uint8_t>();
        parallelFor(
            ceilDivide(elementCount, kMaxElementsPerByte), 4 * kMaxElementsPerByte,
            [&](std::int64_t firstGroup, std::int64_t endGroup) {
                const std::int64_t end = std::min(endGroup * kMaxElementsPerByte, elementCount);
                for (std::int64_t elementIndex = firstGroup * kMaxElementsPerByte; elementIndex < end;) {
                    const auto [scaleIndex, runLength] = layout.getScaleRun(elementIndex);
                    const float scale = frame.inputs[1].as<float>()[scaleIndex];
                    const std::int32_t zeroPoint =
                        frame.inputs.size() > 2 ? packedIntegers.read(frame.inputs[2].as<std::uint8_t>(), scaleIndex)
                                                : 0;
                    for (const std::int64_t runEnd = std::min(elementIndex + runLength, end); elementIndex < runEnd;
                         ++elementIndex)
                        packedIntegers.write(result, elementIndex, inputValues[elementIndex] / scale, zeroPoint);
                }
            });
    };
    return kernel;
}

} // namespace

extern const CpuOp kPackedQuantization{supportsPackedQuantization, makePackedQuantization};

} // namespace placelens::cpu
