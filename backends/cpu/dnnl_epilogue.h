#pragma once

#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/kernel_factory.h"
#include "core/fusion/epilogue.h"

namespace placelens::cpu {

/// The epilogue of a oneDNN primitive whose result has its channels on axis 1, innermost in memory. oneDNN's clipping
/// post-ops replace NaN with a bound, so only the leading post-ops that match ONNX semantics are fused into the
/// primitive. The trailing post-ops run in place afterwards.
class DnnlEpilogue
{
public:
    DnnlEpilogue(const KernelContext& context, std::span<const PostOp> postOps, const Shape& shape, bool channelsLast);

    const dnnl::primitive_attr& getAttributes() const { return m_attributes; }

    /// Whether rounding to bf16 before the trailing post-ops leaves the final result unchanged.
    bool allowsBf16Result() const;

    /// Returns a kernel that runs `primitive` and all post-ops. `inputs` are the arguments already declared on
    /// `primitive`.
    Kernel makeKernel(const KernelContext& context, DnnlPrimitive primitive, std::vector<Operand> inputs,
                      const Operand& result) const;

private:
    struct Argument
    {
        int id = 0;
        dnnl::memory::desc desc;
        Operand operand;
    };

    Shape m_shape;
    dnnl::primitive_attr m_attributes = makeDnnlAttributes();
    std::vector<Argument> m_arguments;
    std::vector<PostOp> m_trailingOps;
};

} // namespace placelens::cpu
