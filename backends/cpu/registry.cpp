#include "backends/cpu/registry.h"

#include "backends/cpu/empty_tensors.h"
#include "backends/cpu/legalization.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/native_ops.h"
#include "core/fusion/traced_operand.h"
#include "core/model/extension_ops.h"

#include <algorithm>
#include <array>

namespace placelens::cpu {

// Declares an op inline, so that a registration takes one line. Cannot be used in an unnamed namespace.
#define DEFINED_ELSEWHERE(Type, name)                                                                                  \
    [] {                                                                                                               \
        extern const Type name;                                                                                        \
        return &(name);                                                                                                \
    }()
#define OP(name) DEFINED_ELSEWHERE(CpuOp, name)
#define FUSED(name) DEFINED_ELSEWHERE(CpuFusedOp, name)

namespace {

struct Registration
{
    std::string_view opType;
    const CpuOp* op = nullptr;
    std::optional<OpConstraints> constraints; // Empty for an op of core/fusion/native_ops.cpp.
    std::string_view domain;

    /// Whether the kernel implements the op type, the opset and the attributes of `node`.
    bool matches(const Node& node) const
    {
        return opType == node.opType && domain == node.domain && !checkNativeSupport(node, constraints);
    }
};

constexpr OpConstraints kQuantizeLinearConstraints{10, 29, "axis block_size output_dtype precision saturate"};
constexpr OpConstraints kRnnConstraints{
    7, 29, "activations clip direction hidden_size input_forget layout linear_before_reset"};

} // namespace

// If an op type has several entries, the first that supports the node is used.
constexpr auto kRegistrations = std::to_array<Registration>({
    {"Abs", OP(kMathFunction)},
    {"Add", OP(kArithmetic)},
    {"AveragePool", OP(kPool)},
    {"BatchNormalization", OP(kChannelNorm)},
    {"BatchNormalization", OP(kTrainingNorm)},
    {"Cast", OP(kRearrangement)},
    {"Cast", OP(kDowncast)},
    {"CastLike", OP(kRearrangement)},
    {"CastLike", OP(kDowncast)},
    {"Clip", OP(kActivation)},
    {"Clip", OP(kRuntimeClip)},
    {"Concat", OP(kConcat)},
    {"ConvTranspose", OP(kTransposedConvolution),
     OpConstraints{1, 29, "auto_pad dilations group kernel_shape output_padding output_shape pads strides"}},
    {"DequantizeLinear", OP(kLinearQuantization)},
    {"Div", OP(kArithmetic)},
    {"Dropout", OP(kRearrangement)},
    {"Dropout", OP(kDropout)},
    {"DynamicQuantizeLinear", OP(kDynamicQuantization), OpConstraints{1, 29}},
    {"Elu", OP(kMathFunction), OpConstraints{1, 29, "alpha"}},
    {"Erf", OP(kTranscendental)},
    {"Exp", OP(kTranscendental)},
    {"Expand", OP(kRearrangement)},
    {"Flatten", OP(kRearrangement)},
    {"GRU", OP(kRecurrence), kRnnConstraints},
    {"Gather", OP(kRearrangement)},
    {"Gather", OP(kGather)},
    {"GatherElements", OP(kElementGather), OpConstraints{1, 29, "axis"}},
    {"Gelu", OP(kActivation)},
    {"GlobalAveragePool", OP(kReduction)},
    {"GlobalMaxPool", OP(kReduction)},
    {"GroupNormalization", OP(kChannelNorm)},
    {"GroupQueryAttention", OP(kCachedAttention),
     OpConstraints{1, 1,
                   "causal=1 do_rotary=0 do_rotary=1 k_quant_type=NONE kv_num_heads local_window_size num_heads "
                   "qk_output=0 rotary_interleaved=0 scale sliding_window_cache=0 smooth_softmax softcap=0 "
                   "v_quant_type=NONE"},
     kContribDomain},
    {"HardSigmoid", OP(kActivation)},
    {"HardSwish", OP(kActivation)},
    {"Identity", OP(kRearrangement)},
    {"InstanceNormalization", OP(kChannelNorm)},
    {"LRN", OP(kResponseNorm), OpConstraints{1, 29, "alpha beta bias size"}},
    {"LSTM", OP(kRecurrence), kRnnConstraints},
    {"LayerNormalization", OP(kLayerNorm)},
    {"LeakyRelu", OP(kActivation)},
    {"Log", OP(kTranscendental)},
    {"LogSoftmax", OP(kSoftmax)},
    {"MatMulNBits", OP(kInt4MatMul), OpConstraints{1, 1, "K N accuracy_level bits=4 block_size weight_prepacked=0"},
     kContribDomain},
    {"Max", OP(kArithmetic)},
    {"MaxPool", OP(kPool)},
    {"MaxPool", OP(kIndexedPool)},
    {"Min", OP(kArithmetic)},
    {"Mish", OP(kMathFunction), OpConstraints{1, 29}},
    {"Mul", OP(kArithmetic)},
    {"Neg", OP(kActivation)},
    {"PRelu", OP(kArithmetic)},
    {"Pad", OP(kPad)},
    {"Pow", OP(kMathFunction)},
    {"Pow", OP(kPower)},
    {"QLinearConv", OP(kQLinear), OpConstraints{1, 29, "auto_pad dilations group kernel_shape pads strides"}},
    {"QLinearMatMul", OP(kQLinear), OpConstraints{1, 29}},
    {"QuantizeLinear", OP(kLinearQuantization), kQuantizeLinearConstraints},
    {"QuantizeLinear", OP(kPackedQuantization), kQuantizeLinearConstraints},
    {"RMSNormalization", OP(kLayerNorm)},
    {"RNN", OP(kRecurrence), kRnnConstraints},
    {"Reciprocal", OP(kMathFunction)},
    {"ReduceMax", OP(kReduction)},
    {"ReduceMean", OP(kReduction)},
    {"ReduceMin", OP(kReduction)},
    {"ReduceSum", OP(kReduction)},
    {"Relu", OP(kActivation)},
    {"Reshape", OP(kRearrangement)},
    {"Resize", OP(kResize),
     OpConstraints{11, 29,
                   "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                   "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"}},
    {"Round", OP(kMathFunction), OpConstraints{1, 29}},
    {"ShiftedMul", OP(kShiftedMul), OpConstraints{1, 1}, kExtensionDomain},
    {"Sigmoid", OP(kActivation)},
    {"SimplifiedLayerNormalization", OP(kLayerNorm), OpConstraints{1, 29, "axis epsilon stash_type=1"}},
    {"SkipLayerNormalization", OP(kSkipNorm), OpConstraints{1, 1, "epsilon"}, kContribDomain},
    {"SkipSimplifiedLayerNormalization", OP(kSkipNorm), OpConstraints{1, 1, "epsilon"}, kContribDomain},
    {"Slice", OP(kRearrangement)},
    {"Softmax", OP(kSoftmax)},
    {"Softplus", OP(kTranscendental)},
    {"Split", OP(kRearrangement)},
    {"Sqrt", OP(kMathFunction)},
    {"Squeeze", OP(kRearrangement)},
    {"Sub", OP(kArithmetic)},
    {"Sum", OP(kArithmetic)},
    {"Swish", OP(kActivation)},
    {"Tanh", OP(kActivation)},
    {"Tile", OP(kRearrangement)},
    {"Transpose", OP(kRearrangement)},
    {"Unsqueeze", OP(kRearrangement)},
    {"Where", OP(kWhere)},
});

// Fused ops are tried before kRegistrations, even for a single node.
constexpr std::array kFusedOps{FUSED(kIntegerMatMul), FUSED(kQdq),         FUSED(kAttention),     FUSED(kRotary),
                               FUSED(kMatMul),        FUSED(kConvolution), FUSED(kChannelShuffle)};

#undef FUSED
#undef OP
#undef DEFINED_ELSEWHERE

namespace {

/// Returns the maximum number of steps, up to `maxStepCount`, that `op` can fuse without eliminating an intermediate
/// value that a later step consumes.
std::size_t countFusedSteps(const CpuFusedOp& op, const Graph& graph, std::span<const Node> steps,
                            std::size_t maxStepCount)
{
    const std::size_t stepCount = maxStepCount > 0 ? op.countSupportedSteps(graph, steps.first(maxStepCount)) : 0;
    if (stepCount < 2)
        return stepCount;
    const auto isIntermediate = [&](ValueId value) {
        return value != kNoValue && findProducerStep(steps.first(stepCount - 1), value);
    };
    const auto consumesIntermediate = [&](const Node& step) {
        return std::ranges::any_of(step.inputs, isIntermediate);
    };
    return std::ranges::any_of(steps.subspan(stepCount), consumesIntermediate)
               ? countFusedSteps(op, graph, steps, stepCount - 1)
               : stepCount;
}

} // namespace

bool isAllFloat32(const Graph& graph, const Node& node)
{
    const auto isFloat32 = [&](ValueId value) {
        return value == kNoValue || graph.getType(value).dtype == DataType::Float32;
    };
    return std::ranges::all_of(node.inputs, isFloat32) && std::ranges::all_of(node.outputs, isFloat32);
}

Operand KernelContext::getCurrentOperand(ValueId value) const
{
    const auto format = formats.find(value);
    return {.value = value, .format = format == formats.end() ? HostFormat() : format->second};
}

PostOp KernelContext::applyApproximation(PostOp op, Kernel& kernel) const
{
    op.usesFastErf = options.usesFastErf && op.kind == Pointwise::GeluErf;
    kernel.isApproximate |= op.usesFastErf;
    return op;
}

std::optional<KernelChoice> chooseKernel(const Graph& graph, std::span<const Node> steps)
{
    return graph.upcastGraph ? chooseLegalizedKernel(graph, steps) : selectDirectKernel(graph, steps);
}

std::optional<KernelChoice> selectDirectKernel(const Graph& graph, std::span<const Node> steps)
{
    const auto isRunnable = [&](const Node& step) {
        const auto matchesStep = [&](const Registration& registration) { return registration.matches(step); };
        return isStaticAndNonEmpty(graph, step) &&
               (!checkNativeSupport(step) || std::ranges::any_of(kRegistrations, matchesStep));
    };
    const auto runnableCount = static_cast<std::size_t>(std::ranges::find_if_not(steps, isRunnable) - steps.begin());
    if (runnableCount == 0)
        return steps.empty() ? std::nullopt : chooseEmptyTensorKernel(graph, steps.front());
    for (const CpuFusedOp* op : kFusedOps) {
        if (const std::size_t stepCount = countFusedSteps(*op, graph, steps, runnableCount); stepCount > 0)
            return KernelChoice{stepCount, [op, fusedSteps = steps.first(stepCount)](const KernelContext& context) {
                                    return op->make(context, fusedSteps);
                                }};
    }
    const Node& node = steps.front();
    for (const Registration& registration : kRegistrations) {
        if (registration.matches(node) && registration.op->supports(graph, node))
            return KernelChoice{1, [&registration, &node](const KernelContext& context) {
                                    return registration.op->make(context, node);
                                }};
    }
    return std::nullopt;
}

bool supportsSteps(const Graph& graph, std::span<const Node> steps)
{
    while (!steps.empty()) {
        const auto choice = chooseKernel(graph, steps);
        if (!choice)
            return false;
        steps = steps.subspan(choice->stepCount);
    }
    return true;
}

} // namespace placelens::cpu
