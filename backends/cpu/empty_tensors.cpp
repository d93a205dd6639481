#include "backends/cpu/empty_tensors.h"

#include "backends/cpu/simd/pointwise.h"
#include "backends/cpu/strided_copy.h"

#include <algorithm>
#include <limits>
#include <map>

namespace placelens::cpu {
namespace {

constexpr const char* kFillKernelName = "cpu:fill";

/// Returns a kernel that zeroes all outputs of `node`, for any element type.
Kernel makeZeroFill(const Graph& graph, const Node& node)
{
    Kernel kernel{.name = kFillKernelName};
    std::vector<std::int64_t> byteSizes;
    for (const ValueId output : node.outputs) {
        if (output != kNoValue) {
            kernel.outputs.push_back({output});
            byteSizes.push_back(graph.getType(output).getByteSize());
        }
    }
    kernel.run = [byteSizes](const Frame& frame) {
        for (std::size_t output = 0; output < byteSizes.size(); ++output)
            std::fill_n(frame.outputs[output].as<std::byte>(), byteSizes[output], std::byte{0});
    };
    return kernel;
}

std::optional<float> findEmptyReductionResult(const Node& node)
{
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    static const std::map<std::string_view, float> kResultByOpType{
        {"GlobalAveragePool", kNan},     {"GlobalMaxPool", -kInfinity}, {"ReduceLogSum", -kInfinity},
        {"ReduceLogSumExp", -kInfinity}, {"ReduceMax", -kInfinity},     {"ReduceMean", kNan},
        {"ReduceMin", kInfinity},        {"ReduceProd", 1.0F}};
    const auto it = kResultByOpType.find(node.opType);
    return it == kResultByOpType.end() ? std::nullopt : std::optional(it->second);
}

Kernel makeConstantFill(const Graph& graph, const Node& node, float value)
{
    const auto fillOutput = [value, elementCount = graph.getType(node.getOutput(0)).getElementCount()](
                                const Frame& frame) { std::fill_n(frame.outputs[0].as<float>(), elementCount, value); };
    return {kFillKernelName, {}, {{node.getOutput(0)}}, fillOutput};
}

/// Returns the shape in which the bias of a Gemm or a convolution broadcasts to the output.
Shape getBiasShape(const Graph& graph, const Node& node)
{
    Shape shape = graph.getShape(node.getInput(2));
    if (!node.isOp("Gemm"))
        shape.resize(graph.getType(node.getOutput(0)).getRank() - 1, 1);
    return shape;
}

Kernel makeBiasFill(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getOutput(0));
    const StridedCopy biasCopy(StridedView(getBiasShape(graph, node)).broadcastTo(shape), StridedView(shape),
                               sizeof(float));
    const auto fillOutput = [biasCopy, beta = node.attributes.getFloat("beta", 1),
                             elementCount = getElementCount(shape)](const Frame& frame) {
        biasCopy(frame.inputs[0], frame.outputs[0]);
        auto* result = frame.outputs[0].as<float>();
        applyPointwise(makeMulPostOp(beta), {result}, {}, {result}, {1, elementCount});
    };
    return {kFillKernelName, {{node.getInput(2)}}, {{node.getOutput(0)}}, fillOutput};
}

} // namespace

std::optional<KernelChoice> chooseEmptyTensorKernel(const Graph& graph, const Node& node)
{
    if (!node.domain.empty() || node.hasSubgraph() || node.hasRuntimeShapes || !graph.isStatic(node))
        return std::nullopt;
    const auto isEmpty = [&](ValueId value) {
        return value == kNoValue || graph.getType(value).getElementCount() == 0;
    };
    KernelChoice zeroFill{1, [&node](const KernelContext& context) { return makeZeroFill(context.graph, node); }};
    if (std::ranges::all_of(node.outputs, isEmpty) ||
        (node.isOp("Einsum") && std::ranges::any_of(node.inputs, isEmpty)))
        return zeroFill;
    if (!isEmpty(node.getInput(0)))
        return std::nullopt;
    if (node.isAnyOf(
            {"ConvInteger", "MatMul", "MatMulInteger", "ReduceL1", "ReduceL2", "ReduceSum", "ReduceSumSquare"}))
        return zeroFill;

    const bool isFloat32 = graph.getType(node.getOutput(0)).dtype == DataType::Float32;
    if (node.isAnyOf({"Conv", "ConvTranspose", "Gemm"})) {
        if (node.getInput(2) == kNoValue || node.attributes.getFloat("beta", 1) == 0)
            return zeroFill;
        if (isFloat32 && isBroadcastableTo(getBiasShape(graph, node), graph.getShape(node.getOutput(0))))
            return KernelChoice{1, [&node](const KernelContext& context) { return makeBiasFill(context.graph, node); }};
    }
    if (const auto result = findEmptyReductionResult(node); result && isFloat32)
        return KernelChoice{1, [&node, value = *result](const KernelContext& context) {
                                return makeConstantFill(context.graph, node, value);
                            }};
    return std::nullopt;
}

} // namespace placelens::cpu
