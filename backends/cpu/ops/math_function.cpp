#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"

#include <map>

namespace placelens::cpu {
namespace {

struct MathFunction
{
    dnnl::algorithm algorithm = dnnl::algorithm::undef;
    float alpha = 1;
    float beta = 0;
};

std::optional<MathFunction> findMathFunction(const Graph& graph, const Node& node)
{
    using enum dnnl::algorithm;
    static const std::map<std::string_view, MathFunction> kFunctions{
        {"Abs", {eltwise_abs}},     {"Mish", {eltwise_mish}}, {"Reciprocal", {eltwise_pow, 1, -1}},
        {"Round", {eltwise_round}}, {"Sqrt", {eltwise_sqrt}},
    };
    if (graph.getType(node.getInput(0)).dtype != DataType::Float32 ||
        graph.getType(node.getInput(0)) != graph.getType(node.getOutput(0)))
        return std::nullopt;
    if (node.isOp("Elu"))
        return MathFunction{eltwise_elu, node.attributes.getFloat("alpha", 1)};
    if (node.isOp("Pow"))
        return graph.getScalar(node.getInput(1)).transform([](double exponent) {
            return MathFunction{eltwise_pow, 1, static_cast<float>(exponent)};
        });
    return kFunctions.at(node.opType);
}

bool supportsMathFunction(const Graph& graph, const Node& node)
{
    return findMathFunction(graph, node).has_value();
}

/// Computes x³, as in a decomposed Gelu, by multiplication. oneDNN would call pow() for each element.
Kernel makeCubeKernel(const Operand& input, const Operand& result, std::int64_t elementCount)
{
    const auto runKernel = [elementCount](const Frame& frame) {
        parallelFor(elementCount, 1, [&](std::int64_t begin, std::int64_t end) {
            const SourceMatrix base{frame.inputs[0].as<float>() + begin};
            float* power = frame.outputs[0].as<float>() + begin;
            applyArithmetic(Arithmetic::Mul, base, base, {power}, {1, end - begin});
            applyArithmetic(Arithmetic::Mul, {power}, base, {power}, {1, end - begin});
        });
    };
    return {"cpu:arithmetic", {input}, {result}, runKernel};
}

Kernel makeMathFunction(const KernelContext& context, const Node& node)
{
    const auto [algorithm, alpha, beta] = *findMathFunction(context.graph, node);
    const Operand input = asFloat32(context, node.getInput(0));
    const Operand result{.value = node.getOutput(0), .format = input.format};
    const std::int64_t elementCount = context.graph.getType(input.value).getElementCount();
    if (node.isOp("Pow") && beta == 3)
        return makeCubeKernel(input, result, elementCount);

    const dnnl::memory::desc flatDesc = makeDnnlFloatDesc({elementCount});
    DnnlPrimitive primitive(dnnl::eltwise_forward::primitive_desc(getDnnlEngine(), dnnl::prop_kind::forward_inference,
                                                                  algorithm, flatDesc, flatDesc, alpha, beta,
                                                                  makeDnnlAttributes()));
    primitive.declareArgument(DNNL_ARG_SRC, flatDesc);
    primitive.declareArgument(DNNL_ARG_DST, flatDesc);
    return primitive.toKernel({input}, {result});
}

} // namespace

extern const CpuOp kMathFunction{supportsMathFunction, makeMathFunction};

} // namespace placelens::cpu
