#include "backends/cpu/simd/copy.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/copy_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

void copyElements(SourceMatrix input, TargetMatrix output, Extent extent)
{
    for (std::int64_t row = 0; row < extent.rowCount; ++row) {
        for (std::int64_t column = 0; column < extent.columnCount; ++column)
            std::memcpy(output.getRow(row) + column, input.getSubmatrix(row, column).data, sizeof(float));
    }
}

/// The columns of `input` must be contiguous.
HWY_INLINE void transposeTile4x4(SourceMatrix input, TargetMatrix output)
{
    const hn::Full128<float> tag128;
    const auto loadColumn = [&](std::int64_t index)
                                HWY_ATTR { return hn::LoadU(tag128, input.getSubmatrix(0, index).data); };
    const auto evenLowLanes = hn::InterleaveLower(tag128, loadColumn(0), loadColumn(2));
    const auto evenHighLanes = hn::InterleaveUpper(tag128, loadColumn(0), loadColumn(2));
    const auto oddLowLanes = hn::InterleaveLower(tag128, loadColumn(1), loadColumn(3));
    const auto oddHighLanes = hn::InterleaveUpper(tag128, loadColumn(1), loadColumn(3));
    hn::StoreU(hn::InterleaveLower(tag128, evenLowLanes, oddLowLanes), tag128, output.getRow(0));
    hn::StoreU(hn::InterleaveUpper(tag128, evenLowLanes, oddLowLanes), tag128, output.getRow(1));
    hn::StoreU(hn::InterleaveLower(tag128, evenHighLanes, oddHighLanes), tag128, output.getRow(2));
    hn::StoreU(hn::InterleaveUpper(tag128, evenHighLanes, oddHighLanes), tag128, output.getRow(3));
}

/// Requires 2 or 3 contiguous input columns and a dense `output`, as in a channels-first to channels-last image
/// reorder.
template <std::int64_t ColumnCount>
void interleaveColumns(SourceMatrix input, TargetMatrix output, std::int64_t rowCount)
{
    // The last vector may overlap the previous vector.
    for (std::int64_t nextRow = 0; nextRow < rowCount; nextRow += kLanes) {
        const std::int64_t row = std::min(nextRow, rowCount - kLanes);
        const auto loadPlane = [&](std::int64_t column)
                                   HWY_ATTR { return hn::LoadU(kTag, input.getSubmatrix(row, column).data); };
        if constexpr (ColumnCount == 2)
            hn::StoreInterleaved2(loadPlane(0), loadPlane(1), kTag, output.getRow(row));
        else
            hn::StoreInterleaved3(loadPlane(0), loadPlane(1), loadPlane(2), kTag, output.getRow(row));
    }
}

void copyRows(SourceMatrix input, TargetMatrix output, Extent extent)
{
    if (input.columnStride == 1) {
        mapRows(input, output, extent, [](Vector x) HWY_ATTR { return x; });
        return;
    }
    if (input.rowStride == 1 && output.rowStride == extent.columnCount && extent.rowCount >= kLanes &&
        (extent.columnCount == 2 || extent.columnCount == 3)) {
        (extent.columnCount == 2 ? interleaveColumns<2> : interleaveColumns<3>)(input, output, extent.rowCount);
        return;
    }
    const Extent tiledExtent =
        input.rowStride == 1 ? Extent{extent.rowCount / 4 * 4, extent.columnCount / 4 * 4} : Extent{0, 0};
    // Strips of 16 columns fill entire output cache lines and keep the input working set small.
    for (std::int64_t stripColumn = 0; stripColumn < tiledExtent.columnCount; stripColumn += 16) {
        for (std::int64_t row = 0; row < tiledExtent.rowCount; row += 4) {
            for (std::int64_t column = stripColumn; column < std::min(stripColumn + 16, tiledExtent.columnCount);
                 column += 4)
                transposeTile4x4(input.getSubmatrix(row, column), output.getSubmatrix(row, column));
        }
    }
    copyElements(input.getSubmatrix(0, tiledExtent.columnCount), output.getSubmatrix(0, tiledExtent.columnCount),
                 {tiledExtent.rowCount, extent.columnCount - tiledExtent.columnCount});
    copyElements(input.getSubmatrix(tiledExtent.rowCount, 0), output.getSubmatrix(tiledExtent.rowCount, 0),
                 {extent.rowCount - tiledExtent.rowCount, extent.columnCount});
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(copyRows);

void copyMatrix(SourceMatrix input, TargetMatrix output, Extent extent)
{
    HWY_DYNAMIC_DISPATCH(copyRows)(input, output, extent);
}

} // namespace placelens::cpu
#endif
