#include "core/model/node_checks.h"

#include "core/base/error.h"

#include <onnx/defs/schema.h>

#include <algorithm>

namespace placelens {
namespace {

/// OpSchema::Verify() accepts an omitted variadic input. An op that is absent from its opset is checked against the
/// latest schema of that name, since later passes match on the op type.
void requireOperands(const Node& node, const onnx::OpSchema* schema)
{
    schema = schema ? schema : onnx::OpSchemaRegistry::Schema(node.opType, node.domain);
    if (!schema)
        return;
    const auto& formalInputs = schema->inputs();
    const auto inputCount = std::max(node.inputs.size(), static_cast<std::size_t>(schema->min_input()));
    for (std::size_t index = 0; index < inputCount && !formalInputs.empty(); ++index) {
        if (node.getInput(index) == kNoValue &&
            formalInputs[std::min(index, formalInputs.size() - 1)].GetOption() != onnx::OpSchema::Optional)
            throw Error("required input {} is missing.", index);
    }
    if (node.getOutput(0) == kNoValue && !schema->outputs().empty() &&
        schema->outputs().front().GetOption() == onnx::OpSchema::Single)
        throw Error("the required output is missing.");
}

/// ONNX shape inference checks axis ranges only at some opsets.
void requireAxesWithinRank(const Graph& graph, const Node& node)
{
    const bool isSoftmax = node.isAnyOf({"Hardmax", "LogSoftmax", "Softmax"});
    const bool indexesFirstInput =
        isSoftmax || (node.domain.empty() && node.opType.starts_with("Reduce")) ||
        node.isAnyOf({"ArgMax", "ArgMin", "Concat", "Gather", "GatherElements", "LayerNormalization", "LpNormalization",
                      "Resize", "RMSNormalization", "SimplifiedLayerNormalization", "Slice", "Split", "Squeeze"});
    if (!indexesFirstInput || node.getInput(0) == kNoValue || !graph.getType(node.getInput(0)).shape)
        return;
    const std::int64_t rank = std::ssize(graph.getShape(node.getInput(0)));
    Shape axes = node.attributes.getInts("axes");
    if (isSoftmax || node.attributes.contains("axis"))
        axes.push_back(node.attributes.getInt("axis", node.opset < 13 ? 1 : -1));
    for (const std::int64_t axis : axes) {
        if (axis < -rank || axis >= rank)
            throw Error("axis {} is out of range for an input of rank {}.", axis, rank);
    }
}

} // namespace

void checkNodeBeforeInference(const Graph& graph, const Node& node, const onnx::OpSchema* schema)
{
    if (schema)
        schema->Verify(*node.proto);
    requireOperands(node, schema);
    requireAxesWithinRank(graph, node);

    constexpr std::int64_t kMaxAttributeValue = 1 << 16;
    const auto requireAttributeInRange = [&](const char* attributeName, std::int64_t minValue, std::int64_t maxValue) {
        if (const std::int64_t value = node.attributes.getInt(attributeName, minValue);
            value < minValue || value > maxValue)
            throw Error("attribute '{}' is {}; expected a value from {} to {}.", attributeName, value, minValue,
                        maxValue);
    };
    const auto getInputShape = [&](std::size_t index) {
        const ValueId value = node.getInput(index);
        return value == kNoValue ? Shape() : graph.getType(value).shape.value_or(Shape());
    };

    if (node.isOp("Split"))
        requireAttributeInRange("num_outputs", 1, std::ssize(node.outputs));
    if (node.isOp("Scan"))
        requireAttributeInRange("num_scan_inputs", 1, std::ssize(node.inputs));
    if (node.isOp("GatherND"))
        requireAttributeInRange("batch_dims", 0, kMaxAttributeValue);
    if (node.isAnyOf({"DepthToSpace", "SpaceToDepth"}))
        requireAttributeInRange("blocksize", 1, kMaxAttributeValue);
    if ((node.isOp("Attention") && getInputShape(0).size() == 3) || node.isContribOp("GroupQueryAttention") ||
        node.isContribOp("SparseAttention") || node.isContribOp("PagedAttention")) {
        for (const char* attributeName : {"num_heads", "q_num_heads", "kv_num_heads"})
            requireAttributeInRange(attributeName, 1, kMaxAttributeValue);
    }
    if (node.isOp("SplitToSequence") && getInputShape(1).empty() && graph.getScalar(node.getInput(1)) == 0.0)
        throw Error("input 'split' requests chunks of size 0.");
    if (node.isAnyOf({"ConstantOfShape", "Expand", "Reshape"})) {
        const Shape operandShape = getInputShape(node.isOp("ConstantOfShape") ? 0 : 1);
        if (!operandShape.empty() && operandShape.front() > kMaxAttributeValue)
            throw Error("the output would have {} axes; the limit is {}.", operandShape.front(), kMaxAttributeValue);
    }
}

} // namespace placelens
