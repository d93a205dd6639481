#include "backends/opencl/ops/ops.h"

#include <fmt/format.h>

namespace placelens::opencl {
namespace {

std::string_view getLoadMacro(const PostOp& postOp, bool isConvolution)
{
    if (postOp.variesByRow)
        return postOp.variesByChannel ? "EACH" : "BY_ROW";
    if (postOp.variesByChannel)
        return isConvolution ? "BY_CHANNEL" : "BY_COLUMN";
    return "SINGLE";
}

} // namespace

std::string emitActivation(Launch& launch, const PostOp& activation, std::string_view x)
{
    const auto formatPattern = [&](std::string_view pattern) {
        const std::string alpha = pattern.contains("{1}") ? launch.addFloat(activation.alpha) : "";
        const std::string beta = pattern.contains("{2}") ? launch.addFloat(activation.beta) : "";
        return fmt::format(fmt::runtime(pattern), x, alpha, beta);
    };
    switch (activation.kind) {
    case Pointwise::Linear:
        return formatPattern("{1} * {0} + {2}");
    case Pointwise::DivByScalar:
        return formatPattern("divide({0}, {1})");
    case Pointwise::Clip:
        return formatPattern("clipValue({0}, {1}, {2})");
    case Pointwise::LeakyRelu:
        return formatPattern("{0} < 0.0f ? {1} * {0} : {0}");
    case Pointwise::HardSigmoid:
        return formatPattern("clipValue({1} * {0} + {2}, 0, 1)");
    case Pointwise::HardSwish:
        return formatPattern("{0} * clipValue({1} * {0} + {2}, 0, 1)");
    case Pointwise::Sigmoid:
        return formatPattern("computeSigmoid({0})");
    case Pointwise::Swish:
        return formatPattern("{0} * computeSigmoid({1} * {0})");
    case Pointwise::Tanh:
        return formatPattern("tanh({0})");
    case Pointwise::GeluErf:
        return formatPattern("0.5f * {0} * (1.0f + erf({0} * M_SQRT1_2_F))");
    case Pointwise::GeluTanh:
        return formatPattern("{0} * computeSigmoid(1.5957691216f * {0} * (1.0f + 0.044715f * {0} * {0}))");
    default:
        throw std::logic_error("A post-op with a tensor operand is not an activation");
    }
}

void addEpilogue(Launch& launch, const OpContext& op, const Epilogue& epilogue, bool isConvolution)
{
    const auto emitLoad = [&](ValueId value, std::string_view loadMacro) {
        const std::string name = fmt::format("operand{}", launch.tensors.size());
        launch.addTensor(name, op.getSlot(value));
        return fmt::format("{}({})", loadMacro, name);
    };

    std::string code;
    if (isConvolution) {
        launch.addInteger("channels", op.getOutputShape()[1]);
        if (const ValueId bias = op.getNode().getInput(2); bias != kNoValue)
            code += fmt::format("x += {}; ", emitLoad(bias, "BY_CHANNEL"));
    }
    if (const Node* batchNorm = epilogue.batchNorm) {
        const std::string epsilon = launch.addFloat(batchNorm->attributes.getFloat("epsilon", 1e-5F));
        code += fmt::format("x -= {}; ", emitLoad(batchNorm->getInput(3), "BY_CHANNEL"));
        code += fmt::format("x = divide(x, computeSqrt({} + {})); ", emitLoad(batchNorm->getInput(4), "BY_CHANNEL"),
                            epsilon);
        code += fmt::format("x *= {}; ", emitLoad(batchNorm->getInput(1), "BY_CHANNEL"));
        code += fmt::format("x += {}; ", emitLoad(batchNorm->getInput(2), "BY_CHANNEL"));
    }
    for (const PostOp& postOp : epilogue.postOps) {
        if (postOp.operand == kNoValue) {
            code += fmt::format("x = {}; ", emitActivation(launch, postOp, "x"));
            continue;
        }
        const std::string factor = postOp.alpha == 1 ? "" : launch.addFloat(postOp.alpha) + " * ";
        code += fmt::format("x {}= {}{}; ", postOp.kind == Pointwise::Add ? '+' : '*', factor,
                            emitLoad(postOp.operand, getLoadMacro(postOp, isConvolution)));
    }
    launch.addTensor("y", op.getSlot(epilogue.result)).defineMacro("EPILOGUE", code);
}

} // namespace placelens::opencl
