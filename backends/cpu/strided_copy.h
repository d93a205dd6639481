#pragma once

#include "backends/cpu/loop_nest.h"
#include "backends/runtime/kernel.h"
#include "core/fusion/strided_view.h"

namespace placelens::cpu {

/// Returns the dense view of `operand` in its storage layout.
StridedView makeOperandView(const Graph& graph, const Operand& operand);

/// Returns 0 unless the element size is 1, 2, 4 or 8 bytes.
std::int64_t getElementBytes(const Graph& graph, const Operand& operand);

/// Copies elements from `source` to `destination`, a view of the same shape with a single stride per axis.
class StridedCopy
{
public:
    StridedCopy(const StridedView& source, const StridedView& destination, std::int64_t elementBytes);

    void operator()(Buffer source, Buffer destination) const;

private:
    LoopNest<2> m_loops;
    std::int64_t m_elementBytes;
    std::int64_t m_sourceOffset;
    std::int64_t m_destinationOffset;
};

} // namespace placelens::cpu
