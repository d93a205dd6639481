#include "core/model/opsets.h"

#include "core/base/error.h"
#include "core/model/extension_ops.h"
#include "core/model/proto_conversion.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>

namespace placelens {
namespace {

struct Redefinition
{
    std::string_view opType;
    int opset = 0;
};

// From ONNX's changelog: op versions that the library lacks and that add an attribute or change a result. Versions that
// only allow more types or ranks are omitted, since the older schema stays correct for every node that it accepts.
constexpr auto kRedefinitions = std::to_array<Redefinition>({
    {"Attention", 25},
    {"BitShift", 28},
    {"Mod", 28},
    {"SpaceToDepth", 28},
    {"CausalConvWithState", 29},
    {"HammingWindow", 29},
    {"LinearAttention", 29},
    {"MeanVarianceNormalization", 29},
    {"ScatterElements", 29},
    {"ScatterND", 29},
});

/// Whether an opset in (`baseOpset`, `targetOpset`] redefined `opType`.
bool isRedefined(std::string_view opType, int baseOpset, int targetOpset)
{
    return std::ranges::any_of(kRedefinitions, [&](const Redefinition& redefinition) {
        return redefinition.opset > baseOpset && redefinition.opset <= targetOpset && redefinition.opType == opType;
    });
}

} // namespace

void requireKnownOpset(const onnx::ModelProto& model)
{
    const auto checkOpset = [](const onnx::OperatorSetIdProto& opset) {
        if (canonicalizeDomain(opset.domain()).empty() && opset.version() > kMaxOpset)
            throw Error("the model imports opset {}, and the newest supported opset is {}. Export it at a lower opset.",
                        opset.version(), kMaxOpset);
    };
    std::ranges::for_each(model.opset_import(), checkOpset);
    for (const onnx::FunctionProto& function : model.functions())
        std::ranges::for_each(function.opset_import(), checkOpset);
}

bool isOpsetInLibrary(const std::string& domain, int opset)
{
    const auto& versionRanges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
    const auto versionRange = versionRanges.find(domain);
    return versionRange != versionRanges.end() && opset <= versionRange->second.second;
}

const onnx::OpSchema* findSchema(const std::string& domain, const std::string& opType, int opset)
{
    registerExtensionOps(); // Must precede every lookup, since registration modifies the schema registry.
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(opType, opset, domain);
    if (schema && domain.empty())
        return isRedefined(opType, schema->SinceVersion(), opset) ? nullptr : schema;
    return isOpsetInLibrary(domain, opset) ? schema : nullptr;
}

void lowerOpsetForRuntime(onnx::ModelProto& model)
{
    if (!model.functions().empty())
        return; // A function that could not be inlined requires its original opset.
    for (onnx::OperatorSetIdProto& opset : *model.mutable_opset_import()) {
        if (!canonicalizeDomain(opset.domain()).empty() || opset.version() <= kMaxRuntimeOpset)
            continue;
        bool changesSemantics = false;
        forEachNode(*model.mutable_graph()->mutable_node(), [&](const onnx::NodeProto& node) {
            changesSemantics |= isRedefined(node.op_type(), kMaxRuntimeOpset, static_cast<int>(opset.version()));
        });
        if (!changesSemantics)
            opset.set_version(kMaxRuntimeOpset);
    }
}

} // namespace placelens
