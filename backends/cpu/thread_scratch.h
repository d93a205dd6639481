#pragma once

#include "backends/runtime/kernel.h"

#include <omp.h>

#include <cstddef>
#include <cstdint>

namespace placelens::cpu {

/// Returns the size of a scratch buffer that holds `floatsPerThread` floats for each thread of the OpenMP thread pool.
inline std::size_t computeThreadScratchBytes(std::int64_t floatsPerThread)
{
    return static_cast<std::size_t>(omp_get_max_threads() * floatsPerThread) * sizeof(float);
}

/// Returns the calling thread's slice of `scratch`, whose size is computeThreadScratchBytes(floatsPerThread).
inline float* getThreadScratch(Buffer scratch, std::int64_t floatsPerThread)
{
    return scratch.as<float>() + omp_get_thread_num() * floatsPerThread;
}

} // namespace placelens::cpu
