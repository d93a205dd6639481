#pragma once

#include "core/base/arithmetic.h"

#include <omp.h>

#include <cstdint>

namespace placelens::cpu {

/// Below this number of cheap elementwise operations, the threading overhead exceeds the speedup.
inline constexpr std::int64_t kMinParallelElements = 1 << 14;

/// Calls body(begin, end) on disjoint ranges that cover [0, itemCount), on the OpenMP thread pool shared with oneDNN.
/// `elementsPerItem` is the cost of one item, in cheap elementwise operations. `body` must not throw.
template <typename Body>
void parallelFor(std::int64_t itemCount, std::int64_t elementsPerItem, const Body& body)
{
    if (itemCount < 2 || itemCount * elementsPerItem < kMinParallelElements) {
        body(std::int64_t{0}, itemCount);
        return;
    }
#pragma omp parallel
    {
        const std::int64_t threadCount = omp_get_num_threads();
        const std::int64_t threadIndex = omp_get_thread_num();
        body(itemCount * threadIndex / threadCount, itemCount * (threadIndex + 1) / threadCount);
    }
}

} // namespace placelens::cpu
