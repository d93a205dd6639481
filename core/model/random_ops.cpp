#include "core/model/random_ops.h"

#include "core/model/proto_conversion.h"

#include <algorithm>
#include <random>

namespace placelens {

bool isRandomOp(std::string_view opType)
{
    return opType.starts_with("Random") || opType == "Multinomial" || opType == "Bernoulli";
}

bool containsRandomOp(const onnx::NodeProto& node)
{
    return isRandomOp(node.op_type()) ||
           std::ranges::any_of(node.attribute(), [](const onnx::AttributeProto& attribute) {
               return attribute.has_g() && std::ranges::any_of(attribute.g().node(), containsRandomOp);
           });
}

void seedRandomOp(onnx::NodeProto& node)
{
    if (node.output().empty() || !canonicalizeDomain(node.domain()).empty() || !isRandomOp(node.op_type()) ||
        parseAttributes(node).contains("seed"))
        return;
    std::seed_seq seedSequence(node.output(0).begin(), node.output(0).end());
    Attributes seedAttributes;
    seedAttributes.set("seed", static_cast<float>(std::ranlux24(seedSequence)()));
    addAttributes(seedAttributes, node);
}

} // namespace placelens
