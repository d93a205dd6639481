#include "backends/cpu/dnnl_primitive.h"

#include "backends/cpu/formats.h"
#include "backends/runtime/memory.h"

namespace placelens::cpu {
namespace {

dnnl::stream& getDnnlStream()
{
    thread_local dnnl::stream stream(getDnnlEngine());
    return stream;
}

} // namespace

const dnnl::engine& getDnnlEngine()
{
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

dnnl::primitive_attr makeDnnlAttributes()
{
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

dnnl::memory::desc makeDnnlFloatDesc(const Shape& shape, HostFormat format)
{
    return makeDnnlDesc({DataType::Float32, shape}, format);
}

dnnl::memory::desc makeDnnlDesc(const TensorType& type, HostFormat format)
{
    using enum dnnl::memory::data_type;
    static const std::map<DataType, dnnl::memory::data_type> types = {
        {DataType::Float32, f32}, {DataType::Float16, f16}, {DataType::BFloat16, bf16},
        {DataType::Int32, s32},   {DataType::Int8, s8},     {DataType::UInt8, u8}};
    const Shape dims = type.getRank() == 0 ? Shape{1} : *type.shape;
    return {dims, types.at(getStorageType(type.dtype, format)), computeStrides(dims, format.channelsLast)};
}

dnnl::memory packWeights(const dnnl::memory::desc& sourceDesc, const void* data,
                         const dnnl::memory::desc& destinationDesc)
{
    dnnl::memory source(sourceDesc, getDnnlEngine(), const_cast<void*>(data));
    dnnl::memory packedMemory(destinationDesc, getDnnlEngine());
    dnnl::reorder(source, packedMemory).execute(getDnnlStream(), source, packedMemory);
    return packedMemory;
}

DnnlPrimitive::DnnlPrimitive(const dnnl::primitive_desc_base& descriptor)
    : m_primitive(descriptor.get())
    , m_name(std::string("cpu:") + descriptor.impl_info_str())
    , m_scratch(descriptor.scratchpad_desc(), getDnnlEngine(), nullptr)
    , m_arguments{{DNNL_ARG_SCRATCHPAD, m_scratch.get()}}
{}

void DnnlPrimitive::bindConstant(int argumentId, const dnnl::memory& memory)
{
    m_arguments.push_back({argumentId, m_constantMemories.emplace_back(memory).get()});
}

void DnnlPrimitive::bindPackedWeights(int argumentId, const dnnl::memory::desc& sourceDesc, const void* data,
                                      const dnnl::memory::desc& destinationDesc)
{
    dnnl::memory source(sourceDesc, getDnnlEngine(), const_cast<void*>(data));
    dnnl::memory packedMemory(destinationDesc, getDnnlEngine(),
                              m_weights.emplace_back(allocateWeights(destinationDesc.get_size())).get());
    dnnl::reorder(source, packedMemory).execute(getDnnlStream(), source, packedMemory);
    bindConstant(argumentId, packedMemory);
}

void DnnlPrimitive::declareArgument(int argumentId, const dnnl::memory::desc& desc)
{
    m_arguments.push_back({argumentId, m_runtimeMemories.emplace_back(desc, getDnnlEngine(), nullptr).get()});
}

void DnnlPrimitive::run(std::span<const Buffer> buffers, Buffer scratch) const
{
    for (std::size_t i = 0; i < buffers.size(); ++i)
        m_runtimeMemories[i].set_data_handle(buffers[i].as<void>());
    execute(scratch);
}

void DnnlPrimitive::execute(Buffer scratch) const
{
    m_scratch.set_data_handle(scratch.as<void>());
    dnnl::error::wrap_c_api(dnnl_primitive_execute(m_primitive.get(), getDnnlStream().get(),
                                                   static_cast<int>(m_arguments.size()), m_arguments.data()),
                            "oneDNN could not execute the primitive");
}

Kernel DnnlPrimitive::toKernel(std::vector<Operand> inputs, std::vector<Operand> outputs) const
{
    const auto runPrimitive = [primitive = *this](const Frame& frame) {
        auto argument = primitive.m_runtimeMemories.begin();
        for (const auto& buffers : {frame.inputs, frame.outputs}) {
            for (const Buffer& buffer : buffers)
                (argument++)->set_data_handle(buffer.as<void>());
        }
        primitive.execute(frame.scratch);
    };
    return {m_name, std::move(inputs), std::move(outputs), runPrimitive, getScratchBytes()};
}

} // namespace placelens::cpu
