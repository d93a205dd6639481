#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace placelens {

inline constexpr std::size_t kBufferAlignment = 64;

constexpr std::size_t alignSize(std::size_t byteCount)
{
    return (byteCount + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

/// Allocates zeroed host memory, in huge pages if available. Pages are committed on first access.
std::shared_ptr<void> allocatePages(std::size_t byteCount);

/// Allocates zeroed, aligned host memory for packed weights. Consecutive allocations share huge pages, so that a run
/// reads memory sequentially.
std::shared_ptr<void> allocateWeights(std::size_t byteCount);

/// Throws Error unless `byteCount` more bytes are available. `purpose` completes "The run needs 3 GiB for ...".
void requireMemory(double byteCount, std::string_view purpose);

/// A buffer that is live from `firstStep` to `lastStep`, inclusive.
struct Lifetime
{
    std::size_t byteSize = 0;
    std::size_t firstStep = 0;
    std::size_t lastStep = 0;
};

struct ArenaPlan
{
    std::vector<std::size_t> offsets; // Aligned. Buffers that are live at the same step never overlap.
    std::size_t byteSize = 0;
};

ArenaPlan planArena(std::span<const Lifetime> buffers);

} // namespace placelens
