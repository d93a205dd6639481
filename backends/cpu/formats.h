#pragma once

#include "backends/cpu/kernel_factory.h"
#include "core/fusion/channels_last.h"

namespace placelens::cpu {

bool hasNativeBf16();

/// Whether oneDNN's int8 GEMMs are exact on this CPU. Without VNNI, the partial sums saturate at 16 bits.
bool hasExactInt8();

/// Returns the in-memory element type of a tensor of type `dtype` stored in `format`.
DataType getStorageType(DataType dtype, HostFormat format);

std::size_t getHostByteSize(const Graph& graph, const Operand& operand);

/// Returns `value` as a float32 operand in its current layout.
Operand asFloat32(const KernelContext& context, ValueId value);

/// Whether a kernel that supports bf16 output should write `value` in bf16: the precision is bf16, and all consumers
/// would read bf16.
bool prefersBf16(const KernelContext& context, ValueId value);

/// Returns a kernel that converts `operand` to `targetFormat`. The kernel is a view if the bytes are identical.
Kernel makeReorder(const Graph& graph, const Operand& operand, HostFormat targetFormat);

} // namespace placelens::cpu
