#include "backends/runtime/memory.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <ranges>
#include <set>
#include <sys/resource.h>
#include <unistd.h>

namespace placelens {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kWeightChunkBytes = std::size_t{32} << 20;

double getAvailableBytes()
{
    double availableBytes = std::numeric_limits<double>::infinity();
    std::ifstream memInfo("/proc/meminfo");
    for (std::string token; memInfo >> token;) {
        if (token == "MemAvailable:" && memInfo >> availableBytes)
            availableBytes *= 1024;
    }
    // The cgroup limit. The file holds "max" if there is no limit.
    if (double cgroupLimit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> cgroupLimit)
        availableBytes = std::min(availableBytes, cgroupLimit);
    // The address space limit (ulimit -v), minus the current virtual size, which is the first field of statm.
    rlimit addressSpaceLimit{};
    if (double mappedPageCount = 0;
        getrlimit(RLIMIT_AS, &addressSpaceLimit) == 0 && std::ifstream("/proc/self/statm") >> mappedPageCount)
        availableBytes = std::clamp(static_cast<double>(addressSpaceLimit.rlim_cur) - mappedPageCount * getpagesize(),
                                    0.0, availableBytes);
    return availableBytes;
}

/// The free ranges of an unbounded arena.
class FreeList
{
public:
    FreeList() { insertGap(0, std::numeric_limits<std::size_t>::max()); }

    /// First fit among the lowest gaps, which reuses addresses and so improves cache locality. Otherwise best fit,
    /// which bounds the search in a fragmented arena.
    std::size_t allocate(std::size_t byteCount)
    {
        constexpr std::ptrdiff_t kMaxSearchedGapCount = 64;
        const auto bestFit = m_gapsBySize.lower_bound({byteCount, 0});
        if (bestFit == m_gapsBySize.end())
            throw Error("The run's tensors exceed the address space: no free range has {} bytes. Try smaller "
                        "dimensions.",
                        byteCount);
        std::size_t offset = bestFit->second;
        for (const auto& [gapOffset, size] : m_sizeByOffset | std::views::take(kMaxSearchedGapCount)) {
            if (size >= byteCount) {
                offset = gapOffset;
                break;
            }
        }
        if (const std::size_t size = eraseGap(offset); size > byteCount)
            insertGap(offset + byteCount, size - byteCount);
        return offset;
    }

    void release(std::size_t offset, std::size_t byteCount)
    {
        if (m_sizeByOffset.contains(offset + byteCount))
            byteCount += eraseGap(offset + byteCount);
        if (auto gap = m_sizeByOffset.lower_bound(offset); gap != m_sizeByOffset.begin()) {
            if (const auto [gapOffset, size] = *std::prev(gap); gapOffset + size == offset) {
                offset = gapOffset;
                byteCount += eraseGap(gapOffset);
            }
        }
        insertGap(offset, byteCount);
    }

private:
    void insertGap(std::size_t offset, std::size_t size)
    {
        m_sizeByOffset.emplace(offset, size);
        m_gapsBySize.emplace(size, offset);
    }

    /// Returns the size of the erased gap.
    std::size_t eraseGap(std::size_t offset)
    {
        const std::size_t size = m_sizeByOffset.extract(offset).mapped();
        m_gapsBySize.erase({size, offset});
        return size;
    }

    std::map<std::size_t, std::size_t> m_sizeByOffset;
    std::set<std::pair<std::size_t, std::size_t>> m_gapsBySize; // Size, then offset.
};

} // namespace

std::shared_ptr<void> allocatePages(std::size_t byteCount)
{
    const std::size_t mappingBytes = byteCount + kHugePageBytes;
    void* mapping = mmap(nullptr, mappingBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        throw Error("Cannot allocate {} of host memory. Try smaller dimensions.",
                    formatBytes(static_cast<std::int64_t>(byteCount)));
    void* start = mapping;
    std::size_t remainingBytes = mappingBytes;
    std::align(kHugePageBytes, byteCount, start, remainingBytes);
    madvise(start, byteCount, MADV_HUGEPAGE); // Only a hint: a failure affects performance only.
    return {start, [mapping, mappingBytes](void* /*start*/) { munmap(mapping, mappingBytes); }};
}

std::shared_ptr<void> allocateWeights(std::size_t byteCount)
{
    static std::mutex mutex;
    static std::weak_ptr<void> latestChunk;
    static std::size_t usedBytes = 0;

    if (byteCount > kWeightChunkBytes / 4)
        return allocatePages(byteCount);
    const std::scoped_lock lock(mutex);
    std::shared_ptr<void> chunk = latestChunk.lock();
    if (!chunk || usedBytes + byteCount > kWeightChunkBytes) {
        chunk = allocatePages(kWeightChunkBytes);
        latestChunk = chunk;
        usedBytes = 0;
    }
    void* start = static_cast<std::byte*>(chunk.get()) + usedBytes;
    usedBytes += alignSize(byteCount);
    return {chunk, start};
}

void requireMemory(double byteCount, std::string_view purpose)
{
    const auto formatSize = [](double size) { return formatBytes(static_cast<std::int64_t>(std::min(size, 9e18))); };
    if (const double availableBytes = getAvailableBytes(); byteCount > availableBytes)
        throw Error("The run needs {} for {}, but only {} of memory is free. Try smaller dimensions, or place the "
                    "model without running it.",
                    formatSize(byteCount), purpose, formatSize(availableBytes));
}

ArenaPlan planArena(std::span<const Lifetime> buffers)
{
    std::vector<std::size_t> buffersByFirstStep(buffers.size());
    std::ranges::iota(buffersByFirstStep, std::size_t{0});
    std::ranges::stable_sort(buffersByFirstStep, {},
                             [&](std::size_t bufferIndex) { return buffers[bufferIndex].firstStep; });

    ArenaPlan plan{.offsets = std::vector<std::size_t>(buffers.size())};
    FreeList freeList;
    std::multimap<std::size_t, std::size_t> buffersByLastStep;
    for (const std::size_t bufferIndex : buffersByFirstStep) {
        const Lifetime& lifetime = buffers[bufferIndex];
        if (lifetime.byteSize == 0)
            continue;
        while (!buffersByLastStep.empty() && buffersByLastStep.begin()->first < lifetime.firstStep) {
            const std::size_t expiredBufferIndex = buffersByLastStep.extract(buffersByLastStep.begin()).mapped();
            freeList.release(plan.offsets[expiredBufferIndex], alignSize(buffers[expiredBufferIndex].byteSize));
        }
        const std::size_t byteCount = alignSize(lifetime.byteSize);
        const std::size_t offset = freeList.allocate(byteCount);
        buffersByLastStep.emplace(lifetime.lastStep, bufferIndex);
        plan.offsets[bufferIndex] = offset;
        plan.byteSize = std::max(plan.byteSize, offset + byteCount);
    }
    return plan;
}

} // namespace placelens
