#include "core/model/upcast.h"

#include <algorithm>
#include <numeric>

namespace placelens {
namespace {

/// Returns the float32 value of each bit pattern of `type`. A lookup is several times faster than software conversion.
std::vector<float> buildUpcastTable(DataType type)
{
    std::vector<std::uint16_t> bitPatterns(1 << 16);
    std::ranges::iota(bitPatterns, 0);
    const auto values = Tensor::fromVector(type, {std::ssize(bitPatterns)}, bitPatterns).toDoubles();
    return {values.begin(), values.end()};
}

} // namespace

bool isHalfPrecision(DataType type)
{
    return type == DataType::Float16 || type == DataType::BFloat16;
}

bool usesHalfPrecision(const Graph& graph, std::span<const Node> steps)
{
    const auto isHalfPrecisionValue = [&](ValueId value) {
        return value != kNoValue && isHalfPrecision(graph.getType(value).dtype);
    };
    return std::ranges::any_of(steps, [&](const Node& step) {
        return std::ranges::any_of(step.inputs, isHalfPrecisionValue) ||
               std::ranges::any_of(step.outputs, isHalfPrecisionValue);
    });
}

bool isDowncast(const Graph& graph, const Node& node)
{
    return node.isAnyOf({"Cast", "CastLike"}) && isHalfPrecision(graph.getType(node.getOutput(0)).dtype) &&
           graph.getType(node.getInput(0)).dtype != graph.getType(node.getOutput(0)).dtype;
}

Tensor upcastToFloat32(const Tensor& tensor)
{
    if (!isHalfPrecision(tensor.getDataType()))
        return tensor;
    static const auto float16Table = buildUpcastTable(DataType::Float16);
    static const auto bfloat16Table = buildUpcastTable(DataType::BFloat16);
    const auto& table = tensor.getDataType() == DataType::Float16 ? float16Table : bfloat16Table;

    const Tensor alignedTensor = tensor.ensureAligned();
    const auto bitPatterns = alignedTensor.getValues<std::uint16_t>();
    std::vector<float> values(bitPatterns.size());
    std::ranges::transform(bitPatterns, values.begin(), [&](std::uint16_t pattern) { return table[pattern]; });
    return Tensor::fromVector(DataType::Float32, tensor.getShape(), std::move(values));
}

std::shared_ptr<const Graph> upcastToFloat32(const Graph& graph)
{
    if (!usesHalfPrecision(graph, graph.nodes))
        return nullptr;
    auto float32Graph = std::make_shared<Graph>(graph);
    float32Graph->originalGraph = &graph;
    for (Node& node : float32Graph->nodes) {
        if (isDowncast(graph, node))
            node.opType = "Downcast";
    }
    for (Value& value : float32Graph->values) {
        if (isHalfPrecision(value.type.dtype))
            value.type.dtype = DataType::Float32;
    }
    return float32Graph;
}

} // namespace placelens
