#include "backends/cpu/cpu_plan.h"
#include "backends/cpu/formats.h"
#include "backends/runtime/inputs.h"
#include "backends/runtime/verify_fused_ops.h"
#include "core/fusion/operand_groups.h"
#include "core/fusion/quantized.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/executors.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::Each;
using testing::StartsWith;

class Int8Test : public testing::Test
{
protected:
    void SetUp() override
    {
        if (!cpu::hasExactInt8())
            GTEST_SKIP() << "this CPU has no VNNI";
    }
};

/// Defines `wq`, `ws` and `wz`: the weights `w` quantized to 8 bits, their scale and their zero point.
std::string defineQuantizedWeights(std::string_view scales, std::string_view zeroPoints, int axis = 1)
{
    return fmt::format(
        "ws = Constant <value = {}> () wz = Constant <value = {}> () wq = QuantizeLinear <axis = {}> (w, ws, wz)\n",
        scales, zeroPoints, axis);
}

constexpr std::string_view kFourScales = "float[4] {0.004, 0.008, 0.016, 0.005}";

TEST_F(Int8Test, DynamicQuantizationFusesScaleAndBiasIntoIntegerKernel)
{
    for (const auto& weights : {defineQuantizedWeights(kFourScales, "int8[4] {0, 0, 0, 0}"),
                                defineQuantizedWeights("float {0.004}", "int8 {-3}"),
                                defineQuantizedWeights("float {0.004}", "uint8 {120}")}) {
        SCOPED_TRACE(weights);
        const auto profile = runAndVerifyOnCpu(makeGraph(formatGraphText("float[2,9,70] x", weights + R"(
            q, s, z = DynamicQuantizeLinear(x)
            scale = Mul(s, ws)
            sums = MatMulInteger(q, wq, z, wz)
            floats = Cast <to = 1> (sums)
            scaled = Mul(scale, floats)
            y = Add(b, scaled))"),
                                                         {{"w", {70, 4}}, {"b", {4}}}));

        EXPECT_EQ(profile.fusedOps.size(), 3);
        EXPECT_THAT(getKernelNames(profile), Each(StartsWith("cpu:")));
    }
}

/// Defines the dequantized operands `xd` and `wd`, as in a QDQ model.
std::string defineQdqOperands(std::string_view zeroPoint, int axis)
{
    return defineQuantizedWeights(kFourScales, "int8[4] {0, 0, 0, 0}", axis) + fmt::format(R"(
        wd = DequantizeLinear <axis = {}> (wq, ws, wz)
        s = Constant <value = float {{0.02}}> ()
        z = Constant <value = {}> ()
        q = QuantizeLinear(x, s, z)
        xd = DequantizeLinear(q, s, z)
        )",
                                                                                           axis, zeroPoint);
}

TEST_F(Int8Test, QdqMatMulAndConvUseIntegerKernels)
{
    for (const auto* zeroPoint : {"uint8 {131}", "int8 {-7}", "int8 {0}"}) {
        const std::vector<KernelCase> cases = {
            {"MatMul", "float[2,5,33] x", defineQdqOperands(zeroPoint, 1) + "y = MatMul(xd, wd)", {{"w", {33, 4}}}},
            {"Gemm",
             "float[5,33] x",
             defineQdqOperands(zeroPoint, 0) + "y = Gemm <transB = 1> (xd, wd, b)",
             {{"w", {4, 33}}, {"b", {4}}}},
            {"Conv",
             "float[2,6,9,9] x",
             defineQdqOperands(zeroPoint, 0) +
                 "c = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (xd, wd, b) y = Relu(c)",
             {{"w", {4, 6, 3, 3}}, {"b", {4}}}},
            {"Depthwise",
             "float[1,4,9,9] x",
             defineQdqOperands(zeroPoint, 0) + "y = Conv <group = 4, pads = [1, 1, 1, 1]> (xd, wd)",
             {{"w", {4, 1, 3, 3}}}}};
        for (const KernelCase& testCase : cases) {
            SCOPED_TRACE(testCase.name + " with " + zeroPoint);
            const auto profile = runAndVerifyOnCpu(testCase.buildGraph());
            EXPECT_THAT(profile.fusedOps.back().insertedOps, testing::Contains("quantize to 8 bits"));
            EXPECT_THAT(getKernelNames(profile), Each(StartsWith("cpu:")));
        }
    }
}

/// Small-magnitude weights use integer kernels on every CPU, and weights with a zero point always use float kernels.
/// ONNX Runtime is exact in both cases.
TEST(QLinearTest, MatMulAndConvUseNativeIntegerOrFloatKernels)
{
    for (const auto& [scales, zeroPoints] :
         {std::pair("float[4] {0.02, 0.03, 0.025, 0.04}", "int8[4] {0, 0, 0, 0}"),
          std::pair("float[4] {0.0001, 0.0002, 0.003, 0.004}", "uint8[4] {99, 99, 99, 99}")}) {
        const std::array weightsByAxis{defineQuantizedWeights(scales, zeroPoints, 0),
                                       defineQuantizedWeights(scales, zeroPoints, 1)};
        const auto defineLayer = [&](std::size_t axis, std::string_view op, std::string_view bias) {
            return weightsByAxis.at(axis) + fmt::format(R"(
            s = Constant <value = float {{0.02}}> ()  z = Constant <value = uint8 {{131}}> ()
            t = Constant <value = float {{0.0137}}> ()  b = Constant <value = int32[4] {{900, -700, 0, 50}}> ()
            q = QuantizeLinear(x, s, z)  r = {}(q, s, z, wq, ws, wz, t, z{})  y = DequantizeLinear(r, t, z))",
                                                        op, bias);
        };
        const std::vector<KernelCase> cases = {
            {"MatMul", "float[2,5,33] x", defineLayer(1, "QLinearMatMul", ""), {{"w", {33, 4}}}},
            {"Conv",
             "float[2,6,9,9] x",
             defineLayer(0, "QLinearConv <pads = [1, 1, 1, 1], strides = [2, 2]> ", ", b"),
             {{"w", {4, 6, 3, 3}}}},
            {"Grouped",
             "float[1,6,7,9] x",
             defineLayer(0, "QLinearConv <group = 2, pads = [1, 0, 1, 0]> ", ", b"),
             {{"w", {4, 3, 3, 3}}}},
            {"Depthwise",
             "float[1,4,9,9] x",
             defineLayer(0, "QLinearConv <group = 4, pads = [1, 1, 1, 1]> ", ""),
             {{"w", {4, 1, 3, 3}}}}};
        for (const KernelCase& testCase : cases) {
            SCOPED_TRACE(testCase.name + " with " + zeroPoints);
            EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(testCase.buildGraph())), Each(StartsWith("cpu:")));
        }
    }
}

TEST(QuantizedVerificationTest, FailsOnPerOpErrorBelowOutputTolerance)
{
    const auto makeScaledGraph = [](double factor) {
        return makeGraph(formatGraphText("float[5,33] x", fmt::format(R"(
            s = Constant <value = float {{0.02}}> ()  q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)
            c = Constant <value = float {{{}}}> ()  [scale] y = Mul(d, c))",
                                                                      factor)));
    };
    const auto graph = makeScaledGraph(1.5);
    const cpu::CpuPlan cpuPlan(*graph);
    const auto runVerification = [&](const std::shared_ptr<const Graph>& executedGraph) {
        KernelCache kernels = test::makeKernelCache(executedGraph);
        Profile profile{.verification = Verification{.passed = true}};
        const cpu::CpuPlan executedPlan(*executedGraph);
        Program program(kernels, executedPlan.plan, generateInputs(*executedGraph).tensors, ignoreProgress);
        // The kernels are compiled from executedGraph and verified against `graph`.
        KernelCache expectedKernels = test::makeKernelCache(graph);
        verifyFusedOps(program, expectedKernels, cpuPlan.plan, profile);
        return std::pair(profile.verification->passed, profile.assumptions.at(0));
    };
    EXPECT_TRUE(runVerification(graph).first);
    EXPECT_THAT(runVerification(makeScaledGraph(1.515)),
                testing::Pair(false, testing::HasSubstr("Mul 'scale', with an error of 5.0e-03")));
}

TEST(QuantizedOperandsTest, ScalesAlongReductionAxisKeepMatMulInFloat)
{
    const auto graph = makeGraph(
        formatGraphText("float[5,4] x", defineQdqOperands("uint8 {128}", 0) + "y = MatMul(xd, wd)"), {{"w", {4, 4}}});
    EXPECT_FALSE(findQdqOperands(*graph, graph->nodes[getProducerId(*graph, "y")]));
    runAndVerifyOnCpu(graph);
}

TEST(QuantizedOperandsTest, CommuteOnlyWithTheirScalesAndZeroPoints)
{
    const Node mulNode{
        .opType = "QLinearMul", .domain = "com.microsoft", .opset = 1, .inputs = {0, 1, kNoValue, 3, 4, 5, 6, 7}};
    EXPECT_THAT(getOperandOrders(mulNode),
                testing::ElementsAre(mulNode.inputs, std::vector<ValueId>{3, 4, 5, 0, 1, kNoValue, 6, 7}));
    for (const auto* op : {"QLinearMatMul", "MatMulInteger", "QuantizeLinear", "DequantizeLinear"})
        EXPECT_EQ(getOperandOrders({.opType = op, .opset = 21, .inputs = {0, 1, 2, 3}}).size(), 1) << op;
}

} // namespace
} // namespace placelens::test
