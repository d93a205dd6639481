#include "backends/cpu/simd/int4.h"

#include "backends/cpu/simd/prefetch.h"
#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/int4_simd.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
constexpr hn::ScalableTag<std::int32_t> kInt32Tag;
constexpr hn::ScalableTag<std::int16_t> kInt16Tag;
constexpr hn::ScalableTag<std::int8_t> kInt8Tag;
constexpr hn::ScalableTag<std::uint8_t> kUInt8Tag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;
using Int16Vector = hn::Vec<hn::ScalableTag<std::int16_t>>;
constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kFloatTag));

constexpr std::int64_t kVectorsPerPanel = getVectorsPerPanel(HWY_REGISTERS);
constexpr std::int64_t kPanelWidth = kVectorsPerPanel * kLanes;

FloatVector loadZeroPoints(const Int4Layout& layout, const float* block, std::int64_t column)
{
    return layout.hasZeroPoints ? hn::Load(kFloatTag, block + kPanelWidth + column) : hn::Set(kFloatTag, 8);
}

void unpackPanel(const Int4Layout& layout, const float* panel, std::int64_t columnCount, float* unpackedPanel)
{
    const std::int64_t stride = hwy::DivCeil(columnCount, kLanes) * kLanes;
    for (std::int64_t blockStart = 0; blockStart < layout.getDepth();
         blockStart += layout.blockSize, panel += layout.getRowsPerBlock() * kPanelWidth) {
        for (std::int64_t column = 0; column < columnCount; column += kLanes) {
            const FloatVector scale = hn::Load(kFloatTag, panel + column);
            const FloatVector zeroPoint = loadZeroPoints(layout, panel, column);
            const float* words = panel + layout.getHeaderRowCount() * kPanelWidth + column;
            for (std::int64_t row = blockStart; row < blockStart + layout.blockSize;
                 row += kInt4PerWord, words += kPanelWidth) {
                const auto word = hn::BitCast(kInt32Tag, hn::Load(kFloatTag, words));
#pragma GCC unroll 8
                for (int i = 0; i < kInt4PerWord; ++i) {
                    const auto int4Values =
                        hn::And(hn::ShiftRightSame(word, i % 4 * 8 + i / 4 * 4), hn::Set(kInt32Tag, 15));
                    hn::Store(hn::Mul(hn::Sub(hn::ConvertTo(kFloatTag, int4Values), zeroPoint), scale), kFloatTag,
                              unpackedPanel + (row + i) * stride + column);
                }
            }
        }
    }
}

void quantizeRow(const Int4Layout& layout, std::span<const float> row, QuantizedRows result)
{
    constexpr hn::Rebind<std::int8_t, hn::ScalableTag<float>> kDowncastTag;
    const auto loadPaddedVector = [&](std::int64_t offset) {
        const std::int64_t remainingCount = std::ssize(row) - offset;
        if (remainingCount >= kLanes)
            return hn::LoadU(kFloatTag, row.data() + offset);
        return remainingCount > 0 ? hn::LoadN(kFloatTag, row.data() + offset, static_cast<std::size_t>(remainingCount))
                                  : hn::Zero(kFloatTag);
    };
    for (std::int64_t blockStart = 0; blockStart < layout.getDepth(); blockStart += layout.blockSize) {
        FloatVector magnitudes = hn::Zero(kFloatTag);
        for (std::int64_t offset = blockStart; offset < blockStart + layout.blockSize; offset += kLanes)
            magnitudes = hn::Max(magnitudes, hn::Abs(loadPaddedVector(offset)));
        const float maxMagnitude = hn::ReduceMax(kFloatTag, magnitudes);
        // The threshold prevents 127 / maxMagnitude from overflowing.
        const FloatVector factor = hn::Set(kFloatTag, maxMagnitude > 1e-36F ? 127 / maxMagnitude : 0);
        // Accumulate in float32, so that a NaN or an infinity propagates to the result.
        FloatVector sum = hn::Zero(kFloatTag);
        for (std::int64_t offset = blockStart; offset < blockStart + layout.blockSize; offset += kLanes) {
            const FloatVector roundedValues = hn::Round(hn::Mul(loadPaddedVector(offset), factor));
            sum = hn::Add(sum, roundedValues);
            hn::StoreU(hn::DemoteTo(kDowncastTag, hn::ConvertInRangeTo(kInt32Tag, roundedValues)), kDowncastTag,
                       result.values + offset);
        }
        *result.blockScales++ = {maxMagnitude / 127, hn::ReduceSum(kFloatTag, sum)};
    }
}

/// Broadcasts four int8 activations to every 32-bit lane.
auto broadcastInt8x4(const std::int8_t* values)
{
    std::int32_t word = 0;
    std::memcpy(&word, values, sizeof(word));
    return hn::BitCast(kInt8Tag, hn::Set(kInt32Tag, word));
}

/// Multiplies and accumulates `WordCount` rows of words into 16-bit `sums`. Up to four rows fit without overflow.
template <std::int64_t RowCount, std::int64_t WordCount>
HWY_INLINE void accumulateWords(const float* words, const std::int8_t* left, std::int64_t depth,
                                std::array<Int16Vector, RowCount * kVectorsPerPanel>& sums)
{
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < WordCount; ++row, words += kPanelWidth, left += kInt4PerWord) {
        __builtin_prefetch(words + 64 * kCacheLineFloats, 0, 2);
#pragma GCC unroll 32
        for (std::int64_t i = 0; i < 2 * RowCount * kVectorsPerPanel; ++i) {
            const std::int64_t halfIndex = i / (RowCount * kVectorsPerPanel);
            const std::int64_t sumIndex = i % (RowCount * kVectorsPerPanel);
            const auto word = hn::BitCast(kInt32Tag, hn::Load(kFloatTag, words + sumIndex % kVectorsPerPanel * kLanes));
            const auto int4Values =
                hn::And(halfIndex == 0 ? word : hn::ShiftRight<4>(word), hn::Set(kInt32Tag, 0x0F0F0F0F));
            sums[sumIndex] = hn::Add(sums[sumIndex],
                                     hn::SatWidenMulPairwiseAdd(
                                         kInt16Tag, hn::BitCast(kUInt8Tag, int4Values),
                                         broadcastInt8x4(left + sumIndex / kVectorsPerPanel * depth + 4 * halfIndex)));
        }
    }
}

template <std::int64_t RowCount, std::int64_t WordCount>
void multiplyRows(const Int4Layout& sourceLayout, QuantizedRows left, const float* panel, float* accumulators)
{
    const Int4Layout layout = sourceLayout; // A local copy cannot alias `accumulators`.
    for (std::int64_t block = 0; block < layout.blockCount; ++block, panel += layout.getRowsPerBlock() * kPanelWidth) {
        for (std::int64_t blockOffset = 0; blockOffset < layout.blockSize; blockOffset += WordCount * kInt4PerWord) {
            std::array<Int16Vector, RowCount * kVectorsPerPanel> sums;
#pragma GCC unroll 16
            for (Int16Vector& sum : sums)
                sum = hn::Zero(kInt16Tag);
            accumulateWords<RowCount, WordCount>(
                panel + (layout.getHeaderRowCount() + blockOffset / kInt4PerWord) * kPanelWidth,
                left.values + block * layout.blockSize + blockOffset, layout.getDepth(), sums);
#pragma GCC unroll 16
            for (std::int64_t i = 0; i < RowCount * kVectorsPerPanel; ++i) {
                const std::int64_t column = i % kVectorsPerPanel * kLanes;
                const BlockScale& blockScale = left.blockScales[i / kVectorsPerPanel * layout.blockCount + block];
                FloatVector dotProduct =
                    hn::ConvertTo(kFloatTag, hn::WidenMulPairwiseAdd(kInt32Tag, sums[i], hn::Set(kInt16Tag, 1)));
                if (blockOffset == 0)
                    dotProduct = hn::NegMulAdd(loadZeroPoints(layout, panel, column),
                                               hn::Set(kFloatTag, blockScale.sum), dotProduct);
                const FloatVector scale =
                    hn::Mul(hn::Load(kFloatTag, panel + column), hn::Set(kFloatTag, blockScale.scale));
                hn::Store(hn::MulAdd(dotProduct, scale, hn::Load(kFloatTag, accumulators + i * kLanes)), kFloatTag,
                          accumulators + i * kLanes);
            }
        }
    }
}

void multiplyPanel(const Int4Layout& layout, QuantizedRows left, const float* panel, const float* bias,
                   TargetMatrix result, Extent extent)
{
    constexpr std::int64_t kMaxRowCount = 4;
    static constexpr std::array kKernels = {multiplyRows<1, 2>, multiplyRows<kMaxRowCount, 2>, multiplyRows<1, 4>,
                                            multiplyRows<kMaxRowCount, 4>};
    for (std::int64_t firstRow = 0; firstRow < extent.rowCount;) {
        const std::int64_t rowCount = extent.rowCount - firstRow >= kMaxRowCount ? kMaxRowCount : 1;
        HWY_ALIGN std::array<float, kMaxRowCount * kPanelWidth> accumulators{};
        kKernels[(layout.blockSize > 16 ? 2 : 0) + (rowCount > 1 ? 1 : 0)](layout, left.advanceRows(layout, firstRow),
                                                                           panel, accumulators.data());
        for (std::int64_t row = 0; row < rowCount; ++row, ++firstRow) {
            for (std::int64_t column = 0; column < extent.columnCount; column += kLanes) {
                const auto laneCount = static_cast<std::size_t>(std::min(kLanes, extent.columnCount - column));
                const FloatVector accumulator = hn::Load(kFloatTag, &accumulators[row * kPanelWidth + column]);
                hn::StoreN(bias ? hn::Add(accumulator, hn::LoadN(kFloatTag, bias + column, laneCount)) : accumulator,
                           kFloatTag, result.getRow(firstRow) + column, laneCount);
            }
        }
    }
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(unpackPanel);
HWY_EXPORT(quantizeRow);
HWY_EXPORT(multiplyPanel);

void unpackInt4Panel(const Int4Layout& layout, const float* panel, std::int64_t columnCount, float* unpackedPanel)
{
    HWY_DYNAMIC_DISPATCH(unpackPanel)(layout, panel, columnCount, unpackedPanel);
}

void quantizeBlocks(const Int4Layout& layout, std::span<const float> row, QuantizedRows result)
{
    HWY_DYNAMIC_DISPATCH(quantizeRow)(layout, row, result);
}

void multiplyInt4(const Int4Layout& layout, QuantizedRows left, const float* panel, const float* bias,
                  TargetMatrix result, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(multiplyPanel)(layout, left, panel, bias, result, extent);
}

} // namespace placelens::cpu
#endif
