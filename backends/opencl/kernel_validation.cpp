#include "backends/opencl/kernel_validation.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/opencl/probe_data.h"
#include "backends/opencl/programs.h"
#include "backends/opencl/queue.h"
#include "backends/runtime/gpu_device.h"
#include "backends/runtime/input_use.h"
#include "backends/runtime/verify.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

namespace placelens::opencl {
namespace {

/// Floats are bounded away from zero, so that no quotient dominates the error scale. Integers are valid indices.
Tensor generateProbeValues(const Graph& graph, ValueId value, bool isPositive)
{
    const TensorType& type = graph.getType(value);
    std::minstd_rand randomEngine(static_cast<unsigned>(value) + 1);
    const auto generateTensor = [&](auto generateElement) {
        std::vector<decltype(generateElement())> values(static_cast<std::size_t>(type.getElementCount()));
        std::ranges::generate(values, generateElement);
        return Tensor::fromVector(type.dtype, *type.shape, std::move(values));
    };
    if (isFloatingPoint(type.dtype)) {
        std::vector<float> values(static_cast<std::size_t>(type.getElementCount()));
        for (float& element : values)
            element = std::uniform_real_distribution(0.25F, 1.25F)(randomEngine) *
                      (isPositive || randomEngine() % 2 == 0 ? 1.F : -1.F);
        return makeFloatTensor(type.dtype, *type.shape, std::move(values));
    }

    const std::int64_t upperBound =
        type.dtype == DataType::Bool ? 2 : findInputUse(graph, value).tableSize.value_or(100);
    const auto generateInteger = [&] { return static_cast<std::int64_t>(randomEngine()) % upperBound; };
    if (type.dtype == DataType::Int64)
        return generateTensor(generateInteger);
    if (type.dtype == DataType::Int32)
        return generateTensor([&] { return static_cast<std::int32_t>(generateInteger()); });
    return generateTensor([&] { return static_cast<std::uint8_t>(generateInteger()); });
}

/// Allocates buffers on a backend, and frees them on destruction.
class TrialAllocator
{
public:
    explicit TrialAllocator(Backend& backend)
        : m_backend(backend)
    {}

    Buffer allocate(std::size_t byteCount) { return {m_allocations.emplace_back(m_backend.allocate(byteCount)).get()}; }

private:
    Backend& m_backend;
    std::vector<std::shared_ptr<void>> m_allocations;
};

std::map<ValueId, Tensor> runKernelOnce(const Graph& graph, Backend& backend, const FusedOp& fusedOp,
                                        const Kernel& kernel)
{
    const bool isOnDevice = kernel.outputs.front().device == kGpu;
    const Node& anchor = graph.nodes[fusedOp.anchor];
    const bool needsPositiveInputs = anchor.isAnyOf({"BatchNormalization", "Cast", "Log", "Pow", "Sqrt"});
    TrialAllocator allocator(backend);
    const auto makeInitializedBuffer = [&](std::span<const std::byte> bytes) {
        const Buffer buffer = allocator.allocate(bytes.size());
        if (isOnDevice)
            uploadBytes(bytes, buffer);
        else
            std::ranges::copy(bytes, buffer.as<std::byte>());
        return buffer;
    };

    std::vector<Buffer> inputs;
    std::vector<Buffer> outputs;
    inputs.reserve(kernel.inputs.size());
    outputs.reserve(kernel.outputs.size());
    for (const Operand& input : kernel.inputs)
        inputs.push_back(
            makeInitializedBuffer(generateProbeValues(graph, input.value, needsPositiveInputs).getBytes()));
    for (const Operand& output : kernel.outputs)
        outputs.push_back(makeInitializedBuffer(std::vector(backend.getByteSize(output), kNanByte)));
    if (kernel.isView())
        outputs = inputs;
    else if (isOnDevice)
        runTrial(kernel, {inputs, outputs, allocator.allocate(kernel.scratchBytes)});
    else
        kernel.run({inputs, outputs, allocator.allocate(kernel.scratchBytes)});

    std::map<ValueId, Tensor> results;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
        const TensorType& type = graph.getType(kernel.outputs[index].value);
        results[kernel.outputs[index].value] =
            isOnDevice ? downloadTensor(outputs[index], type) : Tensor::fromBytes(type, outputs[index].as<void>());
    }
    return results;
}

bool hasExtremeConstant(const Graph& graph, const FusedOp& fusedOp)
{
    constexpr double kMaxMagnitude = 1e30;
    const auto isExtremeConstant = [&](ValueId value) {
        return graph.isConstant(value) && isFloatingPoint(graph.getType(value).dtype) &&
               !std::ranges::all_of(graph.getConstant(value).toDoubles(),
                                    [](double x) { return std::abs(x) < kMaxMagnitude; });
    };
    return std::ranges::any_of(fusedOp.nodes, [&](NodeId node) {
        return std::ranges::any_of(graph.nodes[node].getOperands(), isExtremeConstant);
    });
}

} // namespace

bool validateKernelAgainstCpu(const std::shared_ptr<const Graph>& graph, const FusedOp& fusedOp, const Kernel& kernel,
                              Backend& deviceBackend)
{
    const auto cpuBackend = cpu::makeCpuBackend(graph, {});
    const auto actualOutputs = runKernelOnce(*graph, deviceBackend, fusedOp, kernel);
    const auto expectedOutputs = runKernelOnce(*graph, *cpuBackend, fusedOp, cpuBackend->prepare({fusedOp}));
    const double tolerance = getModelTolerance(*graph, fusedOp);
    double maxRelativeError = 0;
    for (const auto& [value, tensor] : actualOutputs)
        maxRelativeError = std::max(maxRelativeError, computeRelativeError(tensor, expectedOutputs.at(value)));
    if (maxRelativeError > tolerance && !hasExtremeConstant(*graph, fusedOp))
        throw KernelFault("gives wrong results (relative error {:.1e}, tolerance {:.0e})", maxRelativeError, tolerance);
    return maxRelativeError <= tolerance;
}

void checkLaunch(const Kernel& kernel, Backend& deviceBackend)
{
    TrialAllocator allocator(deviceBackend);
    const auto allocateOperands = [&](const std::vector<Operand>& operands) {
        return operands | std::views::transform([&](const Operand& operand) {
                   return allocator.allocate(deviceBackend.getByteSize(operand));
               }) |
               std::ranges::to<std::vector>();
    };
    runTrial(kernel, {allocateOperands(kernel.inputs), allocateOperands(kernel.outputs),
                      allocator.allocate(kernel.scratchBytes)});
}

} // namespace placelens::opencl
