#pragma once

#include "backends/cpu/simd/gemm.h"

// GEMM with block-quantized int4 weights. The weights are packed in panels of the same width as for the float32 GEMM.
// For each block, a panel has a row of scales, an optional row of zero points, and then rows of 32-bit words. Each word
// holds eight weights of one column.

namespace placelens::cpu {

inline constexpr std::int64_t kInt4PerWord = 8;

struct Int4Layout
{
    std::int64_t blockCount = 0;
    std::int64_t blockSize = 0; // A power of two, at least 16.
    bool hasZeroPoints = false; // If false, every zero point is 8.

    std::int64_t getDepth() const { return blockCount * blockSize; }
    std::int64_t getHeaderRowCount() const { return hasZeroPoints ? 2 : 1; }
    std::int64_t getRowsPerBlock() const { return getHeaderRowCount() + blockSize / kInt4PerWord; }
};

/// Converts eight sequential int4 weights to the panel's word layout: weights 0 to 3 in the low 4 bits of each byte.
constexpr std::uint32_t interleaveInt4(std::uint32_t sequentialWord)
{
    const auto expandToBytes = [](std::uint32_t bits) {
        bits = (bits | bits << 8U) & 0x00FF00FFU;
        return (bits | bits << 4U) & 0x0F0F0F0FU;
    };
    return expandToBytes(sequentialWord & 0xFFFFU) | expandToBytes(sequentialWord >> 16U) << 4U;
}

/// Dequantizes `columnCount` columns of `panel` into a float32 panel for multiplyStrip().
void unpackInt4Panel(const Int4Layout& layout, const float* panel, std::int64_t columnCount, float* unpackedPanel);

struct BlockScale
{
    float scale = 0;
    float sum = 0; // Sum of the block's quantized values.
};

/// Activation rows, block-quantized to int8 and padded to the layout's depth.
struct QuantizedRows
{
    std::int8_t* values = nullptr;
    BlockScale* blockScales = nullptr;

    QuantizedRows advanceRows(const Int4Layout& layout, std::int64_t rowCount) const
    {
        return {values + rowCount * layout.getDepth(), blockScales + rowCount * layout.blockCount};
    }
};

void quantizeBlocks(const Int4Layout& layout, std::span<const float> row, QuantizedRows result);

/// Computes result = left · panel + bias. All operands start at the strip's origin. `bias` may be null.
void multiplyInt4(const Int4Layout& layout, QuantizedRows left, const float* panel, const float* bias,
                  TargetMatrix result, Extent extent);

} // namespace placelens::cpu
