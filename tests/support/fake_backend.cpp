#include "tests/support/fake_backend.h"

#include "tests/support/fake_provider.h"

#include <algorithm>
#include <ranges>

namespace placelens::test {
namespace {

/// A unary op ignores `rhs`.
using ElementFunction = float (*)(float lhs, float rhs);

/// Null if the NPU has no kernel called `name`, which is an op type or a fusion's pattern.
ElementFunction findElementFunction(std::string_view name)
{
    static const std::map<std::string_view, ElementFunction> functions{
        {"Add", [](float lhs, float rhs) { return lhs + rhs; }},
        {"Sub", [](float lhs, float rhs) { return lhs - rhs; }},
        {"Mul", [](float lhs, float rhs) { return lhs * rhs; }},
        {"Relu", [](float lhs, float /*rhs*/) { return std::max(lhs, 0.0F); }},
        {"Add + Relu", [](float lhs, float rhs) { return std::max(lhs + rhs, 0.0F); }}};
    const auto it = functions.find(name);
    return it == functions.end() ? nullptr : it->second;
}

/// An operand of a kernel: Frame::inputs[inputIndex], or `constantValues` in the NPU's layout.
struct NpuOperand
{
    std::optional<std::size_t> inputIndex;
    std::vector<float> constantValues;

    const float* getValues(const Frame& frame) const
    {
        return inputIndex ? frame.inputs[*inputIndex].as<float>() : constantValues.data();
    }
};

class NpuBackend final : public Backend
{
public:
    NpuBackend(std::shared_ptr<const Graph> graph, float resultOffset)
        : m_graph(std::move(graph))
        , m_resultOffset(resultOffset)
    {}

    Kernel prepare(const KernelRequest& request) override
    {
        const FusedOp& fusedOp = request.fusedOp;
        const Node& anchor = m_graph->nodes[fusedOp.anchor];
        const ValueId output = m_graph->nodes[fusedOp.nodes.back()].getOutput(0);
        const std::string& name = fusedOp.fusion ? fusedOp.fusion->pattern : anchor.opType;

        Kernel kernel{.name = "npu:" + name, .outputs = {{output, kNpu, fusedOp.outputLayout}}};
        std::vector<NpuOperand> operands;
        for (const ValueId input : anchor.inputs) {
            if (m_graph->isConstant(input)) {
                operands.push_back({.constantValues = loadReversedConstant(input)});
            } else {
                operands.push_back({.inputIndex = kernel.inputs.size()});
                kernel.inputs.push_back({input, kNpu, fusedOp.inputLayout});
            }
        }
        kernel.run = [operands, computeElement = findElementFunction(name), elementCount = countElements(output),
                      offset = m_resultOffset](const Frame& frame) {
            const float* lhs = operands.front().getValues(frame);
            const float* rhs = operands.back().getValues(frame);
            for (std::size_t i = 0; i < elementCount; ++i)
                frame.outputs[0].as<float>()[i] = computeElement(lhs[i], rhs[i]) + offset;
        };
        return kernel;
    }

    Kernel prepareTransfer(const Transfer& transfer) override
    {
        const Operand hostOperand{transfer.value};
        const Operand npuOperand{transfer.value, kNpu, transfer.layout};
        const bool isUpload = transfer.to == kNpu;
        return {.name = isUpload ? "npu:upload" : "npu:download",
                .inputs = {isUpload ? hostOperand : npuOperand},
                .outputs = {isUpload ? npuOperand : hostOperand},
                .run = [elementCount = countElements(transfer.value)](const Frame& frame) {
                    std::ranges::reverse_copy(std::span(frame.inputs[0].as<float>(), elementCount),
                                              frame.outputs[0].as<float>());
                }};
    }

    std::size_t getByteSize(const Operand& operand) const override
    {
        return countElements(operand.value) * sizeof(float);
    }

private:
    std::size_t countElements(ValueId value) const
    {
        return static_cast<std::size_t>(m_graph->getType(value).getElementCount());
    }

    std::vector<float> loadReversedConstant(ValueId value) const
    {
        const Tensor constant = m_graph->getConstant(value).ensureAligned();
        return constant.getValues<float>() | std::views::reverse | std::ranges::to<std::vector>();
    }

    std::shared_ptr<const Graph> m_graph;
    float m_resultOffset;
};

} // namespace

std::optional<Rejection> checkNpuSupport(const Graph& graph, const Node& node)
{
    if (!findElementFunction(node.getQualifiedType()))
        return Rejection{"The NPU has no " + node.opType, {}, "Use an element-wise op."};
    for (const ValueId input : node.inputs) {
        const TensorType& type = graph.getType(input);
        if (type.dtype != DataType::Float32 || !type.isStatic())
            return Rejection{"The NPU supports only static float32 tensors", formatType(type), {}};
        if (type != graph.getType(node.getOutput(0)))
            return Rejection{"The NPU cannot broadcast", formatType(type), {}};
    }
    return std::nullopt;
}

std::unique_ptr<Backend> makeNpuBackend(std::shared_ptr<const Graph> graph, float resultOffset)
{
    return std::make_unique<NpuBackend>(std::move(graph), resultOffset);
}

} // namespace placelens::test
