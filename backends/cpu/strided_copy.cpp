#include "backends/cpu/strided_copy.h"

#include "backends/cpu/formats.h"
#include "backends/cpu/simd/copy.h"

#include <cstring>
#include <ranges>

namespace placelens::cpu {
namespace {

using CopyLoop = LoopNest<2>::Loop;

std::vector<CopyLoop> makeCopyLoops(const StridedView& source, const StridedView& destination)
{
    std::vector<CopyLoop> loops;
    for (std::size_t axis = 0; axis < source.getRank(); ++axis) {
        std::int64_t stride = destination.getStride(axis).value();
        for (const StridedView::Run& run : source.getAxisRuns(axis) | std::views::reverse) {
            loops.push_back({run.size, {run.stride, stride}});
            stride *= run.size;
        }
    }
    // Order the loops for sequential writes. If the innermost loop then reads with a stride, move the loop with
    // contiguous reads to the second-innermost level, so that each block is a transpose.
    std::ranges::sort(loops, std::greater(), [](const CopyLoop& loop) { return loop.strides[1]; });
    if (loops.size() > 2 && loops.back().strides[0] != 1) {
        std::stable_partition(loops.begin(), loops.end() - 1,
                              [](const CopyLoop& loop) { return loop.strides[0] != 1; });
    }
    return loops;
}

template <typename Element>
void copyBlocks(const LoopNest<2>& loops, const Element* source, Element* destination)
{
    loops.forEachBlock([&](const auto& offsets, Extent extent) {
        const Matrix<const Element> sourceBlock = loops.getBlock(0, source, offsets);
        const Matrix<Element> destinationBlock = loops.getBlock(1, destination, offsets);
        if constexpr (std::is_same_v<Element, float>) {
            if (destinationBlock.columnStride == 1) {
                copyMatrix(sourceBlock, destinationBlock, extent);
                return;
            }
        }
        for (std::int64_t row = 0; row < extent.rowCount; ++row) {
            if (sourceBlock.columnStride == 1 && destinationBlock.columnStride == 1) {
                std::copy_n(sourceBlock.getRow(row), extent.columnCount, destinationBlock.getRow(row));
                continue;
            }
            for (std::int64_t column = 0; column < extent.columnCount; ++column)
                std::memcpy(destinationBlock.getSubmatrix(row, column).data, sourceBlock.getSubmatrix(row, column).data,
                            sizeof(Element));
        }
    });
}

} // namespace

StridedView makeOperandView(const Graph& graph, const Operand& operand)
{
    return makeDenseView(graph.getShape(operand.value), operand.format.channelsLast);
}

std::int64_t getElementBytes(const Graph& graph, const Operand& operand)
{
    const int bitCount = operand.format.bf16 ? 16 : getBitWidth(graph.getType(operand.value).dtype);
    return bitCount <= 64 ? bitCount / 8 : 0;
}

StridedCopy::StridedCopy(const StridedView& source, const StridedView& destination, std::int64_t elementBytes)
    : m_loops(makeCopyLoops(source, destination))
    , m_elementBytes(elementBytes)
    , m_sourceOffset(source.getOffset())
    , m_destinationOffset(destination.getOffset())
{}

void StridedCopy::operator()(Buffer source, Buffer destination) const
{
    const auto copyTypedElements = [&]<typename Element>(Element /*type*/) {
        copyBlocks(m_loops, source.as<const Element>() + m_sourceOffset,
                   destination.as<Element>() + m_destinationOffset);
    };
    if (m_elementBytes == 1)
        copyTypedElements(std::uint8_t());
    else if (m_elementBytes == 2)
        copyTypedElements(std::uint16_t());
    else if (m_elementBytes == 4)
        copyTypedElements(float());
    else
        copyTypedElements(std::uint64_t());
}

} // namespace placelens::cpu
