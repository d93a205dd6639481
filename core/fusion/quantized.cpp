#include "core/fusion/quantized.h"

#include "core/fusion/matmul.h"
#include "core/fusion/operand_groups.h"
#include "core/model/op_geometry.h"

#include <algorithm>

namespace placelens {
namespace {

const Node* findDequantizer(const Graph& graph, ValueId value)
{
    const auto producer = graph.values[value].producer;
    const Node* node = producer ? &graph.nodes[*producer] : nullptr;
    const bool isSupported = node && node->isOp("DequantizeLinear") && graph.isStatic(*node) &&
                             isByteInteger(graph.getType(node->getInput(0)).dtype) &&
                             graph.isConstant(node->getInput(1)) &&
                             (node->getInput(2) == kNoValue || graph.isConstant(node->getInput(2))) &&
                             node->attributes.getInt("block_size", 0) == 0;
    return isSupported ? node : nullptr;
}

/// Empty if `zeroPoint` is omitted, or if its external data file is missing: exported zero points are usually 0.
std::vector<std::int64_t> readZeroPoints(const Graph& graph, ValueId zeroPoint)
{
    if (zeroPoint == kNoValue || graph.values[zeroPoint].isMissing)
        return {};
    return graph.getConstant(zeroPoint).toIntegers();
}

/// Whether `zeroPoint` is omitted, or is a constant that is equal for all channels.
bool isUniformZeroPoint(const Graph& graph, ValueId zeroPoint)
{
    if (zeroPoint != kNoValue && !graph.isConstant(zeroPoint))
        return false;
    const auto zeroPoints = readZeroPoints(graph, zeroPoint);
    return std::ranges::adjacent_find(zeroPoints, std::not_equal_to()) == zeroPoints.end();
}

/// Whether `value` is a float32 tensor of `columnCount` elements, all along its last axis.
bool isFloatRowVector(const Graph& graph, ValueId value, std::int64_t columnCount)
{
    const TensorType& type = graph.getType(value);
    return type.dtype == DataType::Float32 && type.getRank() > 0 && type.shape->back() == columnCount &&
           type.getElementCount() == columnCount;
}

bool hasSupportedWeightsAndBias(const Graph& graph, const Node& node)
{
    const ValueId bias = node.getInput(2);
    if (bias != kNoValue &&
        !(graph.isConstant(bias) && isFloatRowVector(graph, bias, graph.getShape(node.getOutput(0)).at(1))))
        return false;
    if (node.isOp("Conv"))
        return graph.getType(node.getInput(0)).getRank() <= 5 && hasValidConvWeights(graph, node);
    const MatMulDims dims = getMatMulDims(graph, node).value();
    return graph.getType(node.getInput(1)).getRank() == 2 &&
           graph.getType(node.getInput(1)).getElementCount() == dims.depth * dims.columnCount &&
           node.attributes.getInt("transA", 0) == 0 && node.attributes.getFloat("alpha", 1) == 1 &&
           node.attributes.getFloat("beta", 1) == 1;
}

bool isIntegerMatMulWithWeights(const Graph& graph, const Node& node)
{
    return node.isOp("MatMulInteger") && graph.isStatic(node) && graph.isConstant(node.getInput(1)) &&
           graph.getType(node.getInput(1)).getRank() == 2 && isUniformZeroPoint(graph, node.getInput(3)) &&
           (node.getInput(2) == kNoValue || graph.getType(node.getInput(2)).getElementCount() == 1);
}

} // namespace

bool isByteInteger(DataType type)
{
    return type == DataType::UInt8 || type == DataType::Int8;
}

bool isQuantizationOp(const Node& node)
{
    return node.opType.contains("Quantize") || node.opType.contains("QLinear");
}

std::optional<QdqOperands> findQdqOperands(const Graph& graph, const Node& node)
{
    if (!node.isAnyOf({"Conv", "Gemm", "MatMul"}) || !graph.isStatic(node) ||
        graph.getType(node.getInput(0)).dtype != DataType::Float32)
        return std::nullopt;
    const Node* activation = findDequantizer(graph, node.getInput(0));
    const Node* weights = findDequantizer(graph, node.getInput(1));
    if (!activation || !weights || !weights->folded || !hasSupportedWeightsAndBias(graph, node) ||
        graph.getScalar(activation->getInput(1)).value_or(0) <= 0 ||
        graph.getType(weights->getInput(0)).dtype != DataType::Int8)
        return std::nullopt;

    const Shape& shape = graph.getShape(node.getInput(1));
    const std::size_t channelAxis = node.isOp("Conv") || node.attributes.getInt("transB", 0) != 0 ? 0 : 1;
    const std::int64_t scaleCount = graph.getType(weights->getInput(1)).getElementCount();
    if (scaleCount != 1 && (scaleCount != shape[channelAxis] ||
                            normalizeAxis(weights->attributes.getInt("axis", 1), shape.size()) != channelAxis))
        return std::nullopt;
    if (std::ranges::any_of(readZeroPoints(graph, weights->getInput(2)), [](auto zeroPoint) { return zeroPoint != 0; }))
        return std::nullopt;
    return QdqOperands{activation, weights};
}

std::size_t countIntegerMatMulSteps(const Graph& graph, std::span<const Node> steps)
{
    if (!isIntegerMatMulWithWeights(graph, steps[0]))
        return 0;
    const std::int64_t columnCount = graph.getShape(steps[0].getInput(1))[1];
    const auto findOtherOperand = [&](std::size_t stepIndex, std::string_view opType) -> std::optional<ValueId> {
        if (stepIndex >= steps.size() || !steps[stepIndex].isOp(opType) || !graph.isStatic(steps[stepIndex]) ||
            graph.getType(steps[stepIndex].getOutput(0)) !=
                TensorType{DataType::Float32, graph.getShape(steps[0].getOutput(0))})
            return std::nullopt;
        const auto otherInput = findSecondOperand(steps[stepIndex], steps[stepIndex - 1].getOutput(0));
        return otherInput == steps[stepIndex - 1].getOutput(0) ? std::nullopt : otherInput;
    };
    const auto scale = findOtherOperand(2, "Mul");
    if (!scale || !steps[1].isOp("Cast") || steps[1].getInput(0) != steps[0].getOutput(0) ||
        (graph.getType(*scale).getElementCount() != 1 && !isFloatRowVector(graph, *scale, columnCount)))
        return 1;
    const auto bias = findOtherOperand(3, "Add");
    return bias && graph.isConstant(*bias) && isFloatRowVector(graph, *bias, columnCount) ? 4 : 3;
}

void addIntegerMatMulFusions(const Graph& graph, FusionSet& fusions)
{
    for (const NodeId id : graph.topologicalOrder) {
        if (graph.nodes[id].folded || !graph.nodes[id].isOp("MatMulInteger"))
            continue;
        Fusion fusion{.pattern = "MatMulInteger + Cast + Mul", .anchor = id};
        for (const Node* nextNode = &graph.nodes[id]; nextNode && fusion.steps.size() < 4;
             nextNode = findSoleConsumer(graph, nextNode->getOutput(0))) {
            fusion.nodes.push_back(getNodeId(graph, *nextNode));
            fusion.steps.push_back(*nextNode);
        }
        const std::size_t stepCount = countIntegerMatMulSteps(graph, fusion.steps);
        if (stepCount < 3)
            continue;
        fusion.pattern += stepCount == 4 ? " + Add" : "";
        fusion.nodes.resize(stepCount);
        fusion.steps.resize(stepCount);
        fusions.add(std::move(fusion));
    }
}

} // namespace placelens
