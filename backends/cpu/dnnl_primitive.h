#pragma once

#include "backends/runtime/kernel.h"

#include <oneapi/dnnl/dnnl.hpp>

#include <vector>

namespace placelens::cpu {

const dnnl::engine& getDnnlEngine();

/// Returns the base attributes for every primitive, which select a user-provided scratchpad.
dnnl::primitive_attr makeDnnlAttributes();

/// Returns the memory descriptor of a float32 tensor with `shape`, stored in `format`.
dnnl::memory::desc makeDnnlFloatDesc(const Shape& shape, HostFormat format = {});

/// Returns the memory descriptor of a tensor of `type`, stored in `format`. oneDNN must support the element type.
dnnl::memory::desc makeDnnlDesc(const TensorType& type, HostFormat format = {});

/// Copies the weights at `data` from the layout and type of `sourceDesc` to those of `destinationDesc`.
dnnl::memory packWeights(const dnnl::memory::desc& sourceDesc, const void* data,
                         const dnnl::memory::desc& destinationDesc);

/// A oneDNN primitive whose arguments are set up once. Copies share state.
class DnnlPrimitive
{
public:
    explicit DnnlPrimitive(const dnnl::primitive_desc_base& descriptor);

    /// Binds `argumentId`, such as DNNL_ARG_WEIGHTS, to `memory` for all runs.
    void bindConstant(int argumentId, const dnnl::memory& memory);
    /// Binds `argumentId` to a packed copy of the weights at `data`, allocated in huge pages.
    void bindPackedWeights(int argumentId, const dnnl::memory::desc& sourceDesc, const void* data,
                           const dnnl::memory::desc& destinationDesc);
    /// Declares the next runtime argument. run() takes the buffers in declaration order.
    void declareArgument(int argumentId, const dnnl::memory::desc& desc);

    /// `scratch` must hold at least getScratchBytes() bytes.
    void run(std::span<const Buffer> buffers, Buffer scratch) const;

    std::size_t getScratchBytes() const { return m_scratch.get_desc().get_size(); }
    /// Returns "cpu:" followed by the name of the implementation that oneDNN selected.
    const std::string& getName() const { return m_name; }

    /// Wraps the primitive in a kernel. `inputs` followed by `outputs` must match the declared arguments.
    Kernel toKernel(std::vector<Operand> inputs, std::vector<Operand> outputs) const;

private:
    void execute(Buffer scratch) const;

    dnnl::primitive m_primitive;
    std::string m_name;
    dnnl::memory m_scratch;
    std::vector<std::shared_ptr<void>> m_weights;
    std::vector<dnnl::memory> m_constantMemories;
    std::vector<dnnl::memory> m_runtimeMemories;
    std::vector<dnnl_exec_arg_t> m_arguments;
};

} // namespace placelens::cpu
