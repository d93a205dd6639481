#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/runtime/kernel.h"
#include "core/fusion/epilogue.h"

#include <functional>
#include <map>
#include <span>
#include <string_view>

// To add an op, define a `const CpuOp` in a new file, and register it in registry.cpp with its opset range and
// attributes.

namespace placelens::cpu {

/// Inputs of a kernel factory. The context is valid only during the factory call; `graph` outlives the kernel.
struct KernelContext
{
    const Graph& graph;
    CpuOptions options;
    /// Read weights through this callback, never through `graph`, so that an emulator can round them.
    std::function<Tensor(ValueId)> getConstant;
    std::map<ValueId, HostFormat> formats; // Only values in a non-default format.

    /// Returns `value` as an operand in its current format.
    Operand getCurrentOperand(ValueId value) const;

    /// Returns the variant of `op` that `options` selects. Marks `kernel` as approximate if that variant is less
    /// accurate.
    PostOp applyApproximation(PostOp op, Kernel& kernel) const;
};

/// A kernel declares its operands, as in `.inputs = {{node.getInput(0)}}`, and receives them in the declared format:
/// reorders are inserted automatically. A constant can be declared as an input, or read by `make` for prepacking.
struct CpuOp
{
    /// Must be cheap. Called only for nodes that match the registration, with static shapes and non-empty data.
    bool (*supports)(const Graph& graph, const Node& node);
    Kernel (*make)(const KernelContext& context, const Node& node);
};

/// A kernel factory for a sequence of steps.
struct CpuFusedOp
{
    /// Returns the number of leading `steps` that the kernel can run, or 0 if the pattern does not match.
    std::size_t (*countSupportedSteps)(const Graph& graph, std::span<const Node> steps);
    /// `steps` holds only the steps counted by `countSupportedSteps`.
    Kernel (*make)(const KernelContext& context, std::span<const Node> steps);
};

/// Whether all present inputs and outputs of `node` are float32.
bool isAllFloat32(const Graph& graph, const Node& node);

/// Whether the cpu backend has native kernels for all `steps`. If not, some fall back to the reference backend.
bool supportsSteps(const Graph& graph, std::span<const Node> steps);

} // namespace placelens::cpu
