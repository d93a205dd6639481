#include "core/fusion/native_ops.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>

namespace placelens {
namespace {

struct SharedOps
{
    std::string_view opTypes; // Separated by spaces.
    OpConstraints constraints;
};

// The ops that a fusion matches, or that several providers implement. Any other op declares its constraints in its
// provider's registration.
constexpr auto kSharedOps = std::to_array<SharedOps>({
    {"Abs Erf Exp HardSwish Identity IsNaN Log Neg Reciprocal Relu Sigmoid Softplus Sqrt Tanh", {1, 29}},
    {"Add Div Mul Pow PRelu Sub Where", {7, 29}},
    {"Expand GlobalAveragePool GlobalMaxPool MatMul MatMulInteger Max Min Sum", {1, 29}},
    {"Concat Flatten Gather LogSoftmax Softmax", {1, 29, "axis"}},
    {"LeakyRelu Swish", {1, 29, "alpha"}},
    {"Gelu", {20, 29, "approximate"}},
    {"HardSigmoid", {1, 29, "alpha beta"}},
    {"Clip", {1, 29, "max min"}},
    {"Cast CastLike", {6, 29, "round_mode saturate to"}},
    {"Dropout", {7, 29, "ratio seed"}},

    {"Pad", {2, 29, "mode pads value"}},
    {"Reshape", {5, 29, "allowzero"}},
    {"Slice", {1, 29, "axes ends starts"}},
    {"Split", {2, 29, "axis num_outputs split"}},
    {"Squeeze Unsqueeze", {1, 29, "axes"}},
    {"Tile", {6, 29}},
    {"Transpose", {1, 29, "perm"}},

    {"Gemm", {7, 29, "alpha beta transA transB"}},
    {"Conv", {1, 29, "auto_pad dilations group kernel_shape pads strides"}},
    {"AveragePool", {1, 29, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"}},
    {"MaxPool", {1, 29, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"}},

    {"ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
     {1, 29, "axes keepdims noop_with_empty_axes"}},
    {"BatchNormalization", {7, 29, "epsilon momentum spatial=1 training_mode"}},
    {"GroupNormalization", {18, 29, "epsilon num_groups stash_type=1"}},
    {"InstanceNormalization", {1, 29, "epsilon"}},
    {"LayerNormalization RMSNormalization", {1, 29, "axis epsilon stash_type=1"}},

    {"DequantizeLinear", {10, 29, "axis block_size output_dtype"}},
});

const OpConstraints* findSharedConstraints(const Node& node)
{
    static const auto constraintsByType = [] {
        std::unordered_map<std::string_view, const OpConstraints*> constraints;
        for (const SharedOps& row : kSharedOps) {
            for (const std::string_view opType : splitAndTrim(row.opTypes, ' '))
                constraints[opType] = &row.constraints;
        }
        return constraints;
    }();
    const auto entry = constraintsByType.find(node.getQualifiedType());
    return entry == constraintsByType.end() ? nullptr : entry->second;
}

std::optional<Rejection> checkOpConstraints(const Node& node, const OpConstraints& constraints)
{
    if (node.opset < constraints.firstOpset || node.opset > constraints.lastOpset)
        return Rejection{fmt::format("PlaceLens implements {} for opsets {} to {}", node.opType, constraints.firstOpset,
                                     constraints.lastOpset),
                         fmt::format("opset {}", node.opset)};
    const auto isListed = [&](std::string_view attribute) {
        return std::ranges::any_of(std::views::split(constraints.attributes, ' '),
                                   [&](const auto& entry) { return std::string_view(entry) == attribute; });
    };
    for (const auto& [name, value] : node.attributes.getEntries()) {
        if (isListed(name))
            continue;
        if (const std::string setting = name + '=' + formatAttribute(value); !isListed(setting))
            return Rejection{"PlaceLens does not implement this attribute of " + node.opType, setting};
    }
    return std::nullopt;
}

} // namespace

std::optional<Rejection> checkNativeSupport(const Node& node, const std::optional<OpConstraints>& constraints)
{
    if (constraints)
        return checkOpConstraints(node, *constraints);
    if (const OpConstraints* sharedConstraints = findSharedConstraints(node))
        return checkOpConstraints(node, *sharedConstraints);
    return Rejection{"PlaceLens has no kernel for " + node.getQualifiedType()};
}

} // namespace placelens
