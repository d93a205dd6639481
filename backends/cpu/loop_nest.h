#pragma once

#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/matrix.h"

#include <algorithm>
#include <array>
#include <vector>

namespace placelens::cpu {

/// A loop nest that iterates over several tensors in lockstep, in 2-D blocks.
template <std::size_t TensorCount>
class LoopNest
{
public:
    using Offsets = std::array<std::int64_t, TensorCount>;

    struct Loop
    {
        std::int64_t size = 1;
        Offsets strides{};
    };

    /// `loops` is ordered outermost first. Adjacent loops that are contiguous in every tensor are coalesced.
    explicit LoopNest(const std::vector<Loop>& loops)
    {
        for (const Loop& loop : loops) {
            if (loop.size == 1)
                continue;
            const auto isContiguous = [&](std::int64_t outerStride, std::int64_t innerLoop) {
                return outerStride == innerLoop * loop.size;
            };
            if (!m_outerLoops.empty() && std::ranges::equal(m_outerLoops.back().strides, loop.strides, isContiguous))
                m_outerLoops.back() = {m_outerLoops.back().size * loop.size, loop.strides};
            else
                m_outerLoops.push_back(loop);
            m_elementCount *= loop.size;
        }
        for (Loop* innerLoop : {&m_columnLoop, &m_rowLoop}) {
            if (!m_outerLoops.empty()) {
                *innerLoop = m_outerLoops.back();
                m_outerLoops.pop_back();
            }
        }
    }

    const Loop& getRowLoop() const { return m_rowLoop; }
    const Loop& getColumnLoop() const { return m_columnLoop; }

    /// Returns the block of tensor `tensorIndex` that starts at `offsets`.
    template <typename T>
    Matrix<T> getBlock(std::size_t tensorIndex, T* data, const Offsets& offsets) const
    {
        return {data + offsets[tensorIndex], m_rowLoop.strides[tensorIndex], m_columnLoop.strides[tensorIndex]};
    }

    /// Calls body(offsets, extent) for disjoint blocks, in parallel.
    template <typename Body>
    void forEachBlock(const Body& body) const
    {
        if (m_rowLoop.size == 1) {
            parallelFor(m_columnLoop.size, 1, [&](std::int64_t begin, std::int64_t end) {
                body(advanceOffsets({}, m_columnLoop, begin), Extent{1, end - begin});
            });
            return;
        }
        parallelFor(m_elementCount / m_columnLoop.size, m_columnLoop.size, [&](std::int64_t begin, std::int64_t end) {
            while (begin < end) {
                const std::int64_t rowCount = std::min(end - begin, m_rowLoop.size - begin % m_rowLoop.size);
                body(computeRowOffsets(begin), Extent{rowCount, m_columnLoop.size});
                begin += rowCount;
            }
        });
    }

private:
    static Offsets advanceOffsets(Offsets offsets, const Loop& loop, std::int64_t iterationCount)
    {
        for (std::size_t tensorIndex = 0; tensorIndex < TensorCount; ++tensorIndex)
            offsets[tensorIndex] += iterationCount * loop.strides[tensorIndex];
        return offsets;
    }

    Offsets computeRowOffsets(std::int64_t row) const
    {
        Offsets offsets = advanceOffsets({}, m_rowLoop, row % m_rowLoop.size);
        row /= m_rowLoop.size;
        for (std::size_t level = m_outerLoops.size(); level-- > 0;) {
            offsets = advanceOffsets(offsets, m_outerLoops[level], row % m_outerLoops[level].size);
            row /= m_outerLoops[level].size;
        }
        return offsets;
    }

    std::vector<Loop> m_outerLoops;
    Loop m_rowLoop;
    Loop m_columnLoop;
    std::int64_t m_elementCount = 1;
};

} // namespace placelens::cpu
