#include "backends/ibm_z/emulator/nnpa_backend.h"

#include "backends/cpu/host_kernel.h"
#include "backends/ibm_z/emulator/stick_layout.h"
#include "backends/runtime/memory.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace placelens::ibm_z {
namespace {

/// Converts one tensor between the host format and the NNPA format. Only float32 is stickified: the integer operands of
/// a quantized MatMul are copied unchanged.
class StickConverter
{
public:
    StickConverter(const TensorType& type, DeviceLayout layout)
        : m_hostBytes(static_cast<std::size_t>(type.getByteSize()))
    {
        if (type.dtype == DataType::Float32)
            m_layout.emplace(*type.shape, layout);
    }

    std::size_t getHostBytes() const { return m_hostBytes; }
    std::size_t getDeviceBytes() const { return m_layout ? m_layout->size() * sizeof(DlFloat16) : m_hostBytes; }

    void convertToDevice(Buffer hostBuffer, Buffer deviceBuffer, Saturation saturation) const
    {
        if (m_layout)
            m_layout->stickTensor(hostBuffer.as<float>(), deviceBuffer.as<DlFloat16>(), saturation);
        else
            std::memcpy(deviceBuffer.as<void>(), hostBuffer.as<void>(), m_hostBytes);
    }

    void convertToHost(Buffer deviceBuffer, Buffer hostBuffer) const
    {
        if (m_layout)
            m_layout->unstickTensor(deviceBuffer.as<DlFloat16>(), hostBuffer.as<float>());
        else
            std::memcpy(hostBuffer.as<void>(), deviceBuffer.as<void>(), m_hostBytes);
    }

    std::int64_t countSaturatedValues(Buffer hostBuffer) const
    {
        return m_layout ? ibm_z::countSaturatedValues({hostBuffer.as<float>(), m_hostBytes / sizeof(float)},
                                                      Saturation::Finite)
                        : 0;
    }

private:
    std::size_t m_hostBytes;
    std::optional<StickLayout> m_layout;
};

/// Runs a host kernel on host-format copies of its operands, stored in the scratch buffer after the kernel's own
/// scratch.
class EmulatedKernel
{
public:
    EmulatedKernel(Kernel hostKernel, const Graph& graph, const FusedOp& fusedOp, std::int64_t saturatedConstantCount)
        : m_hostKernel(std::move(hostKernel))
        , m_scratchBytes(m_hostKernel.scratchBytes)
        , m_saturatedConstantCount(saturatedConstantCount)
    {
        for (const Operand& input : m_hostKernel.inputs)
            addStagingBuffer({graph.getType(input.value), fusedOp.inputLayout});
        for (const Operand& output : m_hostKernel.outputs)
            addStagingBuffer({graph.getType(output.value), fusedOp.outputLayout});
    }

    std::size_t getScratchBytes() const { return m_scratchBytes; }

    void operator()(const Frame& frame)
    {
        for (Buffer& buffer : m_hostBuffers)
            buffer.memory = frame.scratch.as<void>();
        const auto inputs = std::span(m_hostBuffers).first(frame.inputs.size());
        const auto outputs = std::span(m_hostBuffers).subspan(inputs.size());

        for (std::size_t i = 0; i < inputs.size(); ++i)
            m_converters[i].convertToHost(frame.inputs[i], inputs[i]);
        if (!m_hostKernel.isView())
            m_hostKernel.run({inputs, outputs, frame.scratch});
        for (std::size_t i = 0; i < outputs.size(); ++i)
            m_converters[inputs.size() + i].convertToDevice(m_hostKernel.isView() ? inputs[0] : outputs[i],
                                                            frame.outputs[i], Saturation::None);
        if (frame.saturationCount)
            *frame.saturationCount += m_saturatedConstantCount;
    }

private:
    void addStagingBuffer(const StickConverter& converter)
    {
        const std::size_t offset = alignSize(m_scratchBytes);
        m_hostBuffers.push_back({nullptr, offset});
        m_converters.push_back(converter);
        m_scratchBytes = offset + converter.getHostBytes();
    }

    Kernel m_hostKernel;
    std::size_t m_scratchBytes;
    std::int64_t m_saturatedConstantCount;
    std::vector<StickConverter> m_converters; // One per input, then one per output.
    std::vector<Buffer> m_hostBuffers;        // Same order as m_converters.
};

std::vector<Operand> makeNnpaOperands(const std::vector<Operand>& operands, DeviceLayout layout)
{
    std::vector<Operand> nnpaOperands;
    nnpaOperands.reserve(operands.size());
    for (const Operand& operand : operands)
        nnpaOperands.push_back({operand.value, kNnpa, layout});
    return nnpaOperands;
}

class NnpaBackend final : public Backend
{
public:
    NnpaBackend(std::shared_ptr<const Graph> graph, const cpu::CpuOptions& options)
        : m_graph(std::move(graph))
        , m_options{.threadCount = options.threadCount}
    {}

    Kernel prepare(const KernelRequest& request) override
    {
        std::map<ValueId, std::int64_t> saturatedCountByConstant; // Number of saturated elements per constant.
        const auto loadConstant = [&](ValueId value) {
            return loadRoundedConstant(value, saturatedCountByConstant[value]);
        };
        Kernel hostKernel = cpu::makeHostKernel({*m_graph, m_options, loadConstant}, request.fusedOp);
        std::int64_t saturatedConstantCount = 0;
        for (const auto& [value, count] : saturatedCountByConstant)
            saturatedConstantCount += count;

        Kernel kernel{.name = "nnpa:emulated on " + hostKernel.name,
                      .inputs = makeNnpaOperands(hostKernel.inputs, request.fusedOp.inputLayout),
                      .outputs = makeNnpaOperands(hostKernel.outputs, request.fusedOp.outputLayout),
                      .isApproximate = true};
        EmulatedKernel emulatedKernel(std::move(hostKernel), *m_graph, request.fusedOp, saturatedConstantCount);
        kernel.scratchBytes = emulatedKernel.getScratchBytes();
        kernel.run = std::move(emulatedKernel);
        return kernel;
    }

    Kernel prepareTransfer(const Transfer& transfer) override
    {
        const StickConverter converter(m_graph->getType(transfer.value), transfer.layout);
        const Operand hostOperand{transfer.value};
        const Operand deviceOperand{transfer.value, kNnpa, transfer.layout};
        if (transfer.to == Device::Cpu) {
            const auto runUnstick = [converter](const Frame& frame) {
                converter.convertToHost(frame.inputs[0], frame.outputs[0]);
            };
            return {.name = "nnpa:unstick", .inputs = {deviceOperand}, .outputs = {hostOperand}, .run = runUnstick};
        }
        const auto runStick = [converter](const Frame& frame) {
            converter.convertToDevice(frame.inputs[0], frame.outputs[0], Saturation::Finite);
            if (frame.saturationCount)
                *frame.saturationCount += converter.countSaturatedValues(frame.inputs[0]);
        };
        return {.name = "nnpa:stick",
                .inputs = {hostOperand},
                .outputs = {deviceOperand},
                .run = runStick,
                .isApproximate = true};
    }

    std::size_t getByteSize(const Operand& operand) const override
    {
        return StickConverter(m_graph->getType(operand.value), operand.layout).getDeviceBytes();
    }

    double getRoundingTolerance() const override { return 1e-1; }

    /// DLFLOAT16 rounds every operand, and saturates where f32 does not.
    bool matchesReference(const Node& /*node*/) const override { return false; }

private:
    Tensor loadRoundedConstant(ValueId value, std::int64_t& saturatedCount) const
    {
        Tensor originalTensor = m_graph->getConstant(value);
        if (originalTensor.getDataType() != DataType::Float32)
            return originalTensor;
        std::vector<float> values(static_cast<std::size_t>(originalTensor.getType().getElementCount()));
        std::ranges::copy(originalTensor.getBytes(), std::as_writable_bytes(std::span(values)).begin());
        saturatedCount = countSaturatedValues(values, Saturation::All);
        roundToDlFloat16(values, Saturation::All);
        return Tensor::fromVector(DataType::Float32, originalTensor.getShape(), std::move(values));
    }

    std::shared_ptr<const Graph> m_graph;
    cpu::CpuOptions m_options; // Excludes the CPU's precision and approximation options.
};

} // namespace

std::unique_ptr<Backend> makeBackend(std::shared_ptr<const Graph> graph, const cpu::CpuOptions& options)
{
    return std::make_unique<NnpaBackend>(std::move(graph), options);
}

} // namespace placelens::ibm_z
