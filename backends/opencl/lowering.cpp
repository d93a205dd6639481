#include "backends/opencl/lowering.h"

#include "backends/opencl/ops/ops.h"
#include "core/fusion/cpu_fusions.h"
#include "core/fusion/native_ops.h"
#include "core/model/op_geometry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace placelens::opencl {
namespace {

using LoweringFunction = MaybeLowered (*)(const OpContext&);

LoweringFunction findLoweringFunction(const Node& node)
{
    static const std::map<std::string_view, LoweringFunction> loweringFunctions{
        {"AveragePool", lowerPool},
        {"BatchNormalization", lowerBatchNorm},
        {"Concat", lowerConcat},
        {"Conv", lowerConvolution},
        {"Dropout", lowerRearrangement},
        {"Expand", lowerRearrangement},
        {"Flatten", lowerRearrangement},
        {"Gather", lowerGather},
        {"Gemm", lowerMatMul},
        {"GroupNormalization", lowerGroupNorm},
        {"Identity", lowerRearrangement},
        {"InstanceNormalization", lowerGroupNorm},
        {"LayerNormalization", lowerLayerNorm},
        {"LogSoftmax", lowerSoftmax},
        {"MatMul", lowerMatMul},
        {"MaxPool", lowerPool},
        {"Pad", lowerPad},
        {"RMSNormalization", lowerLayerNorm},
        {"Reshape", lowerRearrangement},
        {"Slice", lowerRearrangement},
        {"Softmax", lowerSoftmax},
        {"Split", lowerRearrangement},
        {"Squeeze", lowerRearrangement},
        {"Tile", lowerRearrangement},
        {"Transpose", lowerRearrangement},
        {"Unsqueeze", lowerRearrangement}};
    if (!node.domain.empty() || node.getInput(0) == kNoValue || node.getOutput(0) == kNoValue)
        return nullptr;
    if (const auto it = loweringFunctions.find(node.opType); it != loweringFunctions.end())
        return it->second;
    if (isReduction(node.opType))
        return lowerReduction;
    return isElementWise(node) ? lowerElementWise : nullptr;
}

std::optional<Rejection> checkTensorSupport(const Graph& graph, const Node& step)
{
    if (!graph.isStatic(step))
        return Rejection{"PlaceLens's OpenCL kernels need static shapes"};
    std::vector<ValueId> values = step.getOperands();
    std::ranges::copy_if(step.outputs, std::back_inserter(values), [](ValueId value) { return value != kNoValue; });
    for (const ValueId value : values) {
        const TensorType& type = graph.getType(value);
        // An empty axes input, or an empty KV cache input of a Concat, is never read.
        const bool mayBeEmpty = !std::ranges::contains(step.outputs, value) &&
                                (step.isOp("Concat") || (value != step.getInput(0) && type.dtype == DataType::Int64));
        if (!isStorable(type.dtype))
            return Rejection{"PlaceLens has no OpenCL kernel for this type", std::string(toString(type.dtype))};
        if ((type.getElementCount() == 0 && !mayBeEmpty) || !std::in_range<std::int32_t>(type.getElementCount() + 4096))
            return Rejection{"PlaceLens's OpenCL kernels need from 1 to 2³¹ elements", formatType(type)};
    }
    return std::nullopt;
}

} // namespace

std::string LoweredOp::getKernelName() const
{
    std::vector<std::string> sources;
    for (const Launch& launch : launches) {
        const std::string source = launch.sourceName + (launch.image ? ":image" : "");
        if (!std::ranges::contains(sources, source))
            sources.push_back(source);
    }
    return sources.empty() ? "opencl:view" : fmt::format("opencl:{}", fmt::join(sources, " + "));
}

std::string LoweredOp::getConfigurationKey() const
{
    std::string text;
    for (const Launch& launch : launches)
        text += launch.sourceName + launch.buildPrelude();
    return text;
}

std::string LoweredOp::getInvocationKey() const
{
    std::string text = getConfigurationKey();
    for (const Launch& launch : launches) {
        text += std::to_string(launch.groupCount);
        for (const auto& [parameter, argument] : launch.arguments)
            std::visit([&](const auto& value) { text += fmt::format(" {}", value); }, argument);
    }
    return text;
}

bool OpContext::hasOneOutput() const
{
    return std::ranges::count(getNode().outputs, kNoValue) + 1 == std::ssize(getNode().outputs);
}

Launch OpContext::makeLaunch(std::string sourceName) const
{
    const GpuLimits& limits = setup.limits;
    return {.sourceName = std::move(sourceName),
            .laneCount = limits.isCpu ? 1 : static_cast<int>(std::min<std::int64_t>(limits.maxGroupSize, 64))};
}

std::expected<LoweredOp, Rejection> Lowering::lowerSteps(std::span<const Node> steps,
                                                         const TileFailures& tileFailures) const
{
    const auto gemmStep =
        std::ranges::find_if(steps, [](const Node& step) { return step.isAnyOf({"Conv", "Gemm", "MatMul"}); });
    const Node& anchor = gemmStep == steps.end() ? steps.front() : *gemmStep;
    const LoweringFunction lowerOp = findLoweringFunction(anchor);
    if (!lowerOp)
        return std::unexpected(Rejection{"PlaceLens has no OpenCL kernel for " + anchor.opType});
    for (const Node& step : steps) {
        if (auto rejection = checkNativeSupport(step, findElementWiseConstraints(step)))
            return std::unexpected(*std::move(rejection));
        if (auto rejection = checkTensorSupport(m_graph, step))
            return std::unexpected(*std::move(rejection));
    }
    if (steps.size() == 1 && !m_graph.isConstant(anchor.getInput(0)) && preservesElementOrder(m_graph, anchor))
        return LoweredOp();
    if (auto loweredOp = lowerOp({getComputeGraph(), m_graph, m_setup, steps, tileFailures}))
        return *std::move(loweredOp);
    return std::unexpected(Rejection{"PlaceLens has no OpenCL kernel for this form of " + anchor.opType,
                                     formatType(m_graph.getType(anchor.getInput(0)))});
}

std::vector<Fusion> Lowering::findFusions() const
{
    return findAnchoredFusions(getComputeGraph());
}

} // namespace placelens::opencl
