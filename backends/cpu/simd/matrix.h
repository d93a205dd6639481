#pragma once

#include <cstdint>

// Strided matrix views for the vectorized loops in this directory. Each loop runs on the calling thread.

namespace placelens::cpu {

template <typename T>
struct Matrix
{
    T* data = nullptr;
    std::int64_t rowStride = 0;
    std::int64_t columnStride = 1;

    T* getRow(std::int64_t index) const { return data + index * rowStride; }
    Matrix getSubmatrix(std::int64_t firstRow, std::int64_t firstColumn) const
    {
        // An absent operand has null `data`, which must remain null after the offset.
        return {data ? getRow(firstRow) + firstColumn * columnStride : nullptr, rowStride, columnStride};
    }
};

using SourceMatrix = Matrix<const float>;
using TargetMatrix = Matrix<float>;

struct Extent
{
    std::int64_t rowCount = 1;
    std::int64_t columnCount = 1;
};

/// A rectangular region of a result matrix.
struct Strip
{
    std::int64_t firstRow = 0;
    std::int64_t firstColumn = 0;
    Extent extent;
};

} // namespace placelens::cpu
