#pragma once

#include "backends/cpu/simd/matrix.h"

// A tensor is often in another core's cache, whose latency is close to that of DRAM. Prefetching hides that latency. A
// prefetch never faults, so the address may be past the end of a tensor.

namespace placelens::cpu {

inline constexpr std::int64_t kCacheLineFloats = 16;

inline void prefetchForWriting(const float* address)
{
#ifdef __x86_64__
    // __builtin_prefetch emits prefetchw only with a compiler flag that Highway does not enable.
    asm volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/// Prefetches `source` into the L2 cache. A no-op unless the rows are contiguous.
inline void prefetchRows(const SourceMatrix& source, Extent extent)
{
    for (std::int64_t row = 0; source.columnStride == 1 && row < extent.rowCount; ++row) {
        for (std::int64_t column = 0; column < extent.columnCount; column += kCacheLineFloats)
            __builtin_prefetch(source.getRow(row) + column, 0, 2);
    }
}

inline void prefetchRowsForWriting(const TargetMatrix& target, Extent extent)
{
    for (std::int64_t row = 0; row < extent.rowCount; ++row) {
        for (std::int64_t column = 0; column < extent.columnCount; column += kCacheLineFloats)
            prefetchForWriting(target.getRow(row) + column);
    }
}

} // namespace placelens::cpu
