#include "core/model/functions.h"

#include "core/base/error.h"
#include "core/model/limits.h"
#include "core/model/opsets.h"
#include "core/model/proto_conversion.h"

#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <map>

namespace placelens {
namespace {

/// Traverses every function call in a model, to prepare it for ONNX's inliner and to compute the inlined size. A few
/// nested calls can expand to billions of nodes.
class CallWalker
{
public:
    struct ExpansionSize
    {
        std::int64_t nodeCount = 0;
        int callDepth = 0;     // Maximum nesting of function calls.
        int subgraphDepth = 0; // Maximum nesting of subgraphs.
    };

    explicit CallWalker(onnx::ModelProto& model)
    {
        for (onnx::FunctionProto& function : *model.mutable_functions())
            m_functions[{function.domain(), function.name(), function.overload()}].proto = &function;
    }

    /// `enclosingDepth` holds the call and subgraph depths of `nodes`, and bounds the recursion when a default
    /// attribute is a subgraph that calls its own function.
    ExpansionSize walkNodes(NodeProtos& nodes, ExpansionSize enclosingDepth)
    {
        checkLimits(enclosingDepth);
        ExpansionSize size;
        const auto accumulateSize = [&](ExpansionSize nestedSize, int callDepth, int subgraphDepth) {
            size = {size.nodeCount + nestedSize.nodeCount, std::max(size.callDepth, nestedSize.callDepth + callDepth),
                    std::max(size.subgraphDepth, nestedSize.subgraphDepth + subgraphDepth)};
        };
        for (onnx::NodeProto& node : nodes) {
            if (const auto callee = m_functions.find({node.domain(), node.op_type(), node.overload()});
                callee != m_functions.end()) {
                Function& function = callee->second;
                if (!function.expansionSize)
                    function.expansionSize = walkNodes(*function.proto->mutable_node(),
                                                       {0, enclosingDepth.callDepth + 1, enclosingDepth.subgraphDepth});
                accumulateSize(*function.expansionSize, 1, 0);
                applyDefaultAttributes(*function.proto, node);
            }
            for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
                if (attribute.has_g())
                    accumulateSize(walkNodes(*attribute.mutable_g()->mutable_node(),
                                             {0, enclosingDepth.callDepth, enclosingDepth.subgraphDepth + 1}),
                                   0, 1);
            }
            ++size.nodeCount;
            checkLimits(size);
        }
        return size;
    }

private:
    struct Function
    {
        onnx::FunctionProto* proto = nullptr;
        std::optional<ExpansionSize> expansionSize;
    };

    static void checkLimits(const ExpansionSize& size)
    {
        checkNodeCount(size.nodeCount);
        if (size.callDepth > kMaxCallDepth)
            throw Error("the model's functions are recursive, or nest more than {} deep, which exceeds the limit.",
                        kMaxCallDepth);
        checkSubgraphDepth(size.subgraphDepth);
    }

    /// The inliner ignores a function's default attributes, so this function copies them to `call`.
    static void applyDefaultAttributes(const onnx::FunctionProto& function, onnx::NodeProto& call)
    {
        for (const onnx::AttributeProto& defaultAttribute : function.attribute_proto()) {
            if (!std::ranges::contains(call.attribute(), defaultAttribute.name(), &onnx::AttributeProto::name))
                *call.add_attribute() = defaultAttribute;
        }
    }

    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Function> m_functions;
};

/// The inliner skips a function whose opset version differs from the model's, even if its ops have the same schemas.
void alignOpsets(const onnx::ModelProto& model, onnx::FunctionProto& function)
{
    for (onnx::OperatorSetIdProto& functionOpset : *function.mutable_opset_import()) {
        const auto modelOpset =
            std::ranges::find(model.opset_import(), functionOpset.domain(), &onnx::OperatorSetIdProto::domain);
        if (modelOpset == model.opset_import().end() || modelOpset->version() == functionOpset.version())
            continue;
        bool hasSchemaMismatch = false;
        forEachNode(*function.mutable_node(), [&](const onnx::NodeProto& node) {
            const auto findNodeSchema = [&](const onnx::OperatorSetIdProto& opset) {
                return findSchema(canonicalizeDomain(opset.domain()), node.op_type(),
                                  static_cast<int>(opset.version()));
            };
            hasSchemaMismatch |=
                node.domain() == functionOpset.domain() && findNodeSchema(functionOpset) != findNodeSchema(*modelOpset);
        });
        if (!hasSchemaMismatch)
            functionOpset.set_version(modelOpset->version());
    }
}

} // namespace

void inlineFunctions(onnx::ModelProto& model)
{
    CallWalker(model).walkNodes(*model.mutable_graph()->mutable_node(), {});
    for (onnx::FunctionProto& function : *model.mutable_functions())
        alignOpsets(model, function);
    if (!model.functions().empty())
        onnx::inliner::InlineLocalFunctions(model);
}

} // namespace placelens
