#include "backends/cpu/cpu_plan.h"
#include "backends/onnxruntime/ort_evaluator.h"
#include "backends/onnxruntime/ort_reference.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/verify.h"
#include "core/fusion/native_ops.h"
#include "core/model/opsets.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/errors.h"
#include "tests/support/executors.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <numeric>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// A float32 tensor that holds 0, 1, 2, ...
Tensor makeIotaTensor(const Shape& shape)
{
    std::vector<float> values(static_cast<std::size_t>(getElementCount(shape)));
    std::ranges::iota(values, 0);
    return Tensor::fromVector(DataType::Float32, shape, std::move(values));
}

Tensor makeInt64Vector(std::vector<std::int64_t> values)
{
    const Shape shape{std::ssize(values)};
    return Tensor::fromVector(DataType::Int64, shape, std::move(values));
}

Tensor computeFirstOutput(std::string_view text, const std::vector<Tensor>& inputs, int opset = 20)
{
    const auto graph = makeGraph(text, {}, opset);
    return makeExecutor(graph, {}).computeOutputs(cpu::CpuPlan(*graph).plan, inputs).front();
}

Shape inferOutputShape(std::string_view text, int opset = 20)
{
    const auto graph = makeGraph(text, {}, opset);
    return graph->getShape(graph->outputs.front());
}

TEST(OpsetTest, RedefinedOpRunsWithItsNewAttribute)
{
    const Tensor output =
        computeFirstOutput(R"(g (float[1,2,2,2] x) => (y) { y = SpaceToDepth<blocksize = 2, mode = "CRD">(x) })",
                           {makeIotaTensor({1, 2, 2, 2})}, 28);
    EXPECT_EQ(output.getShape(), (Shape{1, 8, 1, 1}));
    EXPECT_THAT(output.toDoubles(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7)); // The older order is 0, 4, 1, 5, ...
}

TEST(OpsetTest, OpNewerThanOnnxLibraryInfersShapeWithOnnxRuntime)
{
    EXPECT_EQ(inferOutputShape("g (float[3,4] a, float[3,4] b) => (y) { t = SwiGLU(a, b) y = Transpose(t) }", 28),
              (Shape{4, 3}));
}

TEST(OpsetTest, UnchangedOpsRunNativelyAndVerifyAtTheNewestOpset)
{
    const auto graph =
        makeGraph(formatGraphText("float[3,8] x", "p = Gemm(x, w) r = Relu(p) y = Sin(r)"), {{"w", {8, 5}}}, kMaxOpset);
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph)), ElementsAre("cpu:gemm", "reference:Sin"));
}

TEST(OpsetTest, OpVersionUnsupportedByOnnxRuntimeIsRejected)
{
    const auto runAtOpset = [](int opset) {
        computeFirstOutput("g (int64 n) => (y) { y = HammingWindow(n) }", {makeInt64Vector({4}).reshape({})}, opset);
    };
    EXPECT_NO_THROW(runAtOpset(28));
    EXPECT_THAT(captureErrorMessage([&] { runAtOpset(29); }), AllOf(HasSubstr("HammingWindow"), HasSubstr("opset 29")));
}

TEST(OpsetTest, UnknownOpsetIsRejected)
{
    EXPECT_THAT(captureErrorMessage([] { makeGraph("g (float[2] x) => (y) { y = Relu(x) }", {}, kMaxOpset + 1); }),
                HasSubstr(fmt::format("imports opset {}", kMaxOpset + 1)));
}

TEST(OpsetTest, FunctionOverloadsRunTheirOwnBodiesAndVerify)
{
    const std::string text = R"(g (float[3] x) => (y) { t = local.F:neg(x)  y = local.F:exp(t) }
        <domain: "local", overload: "neg", opset_import: ["": 20]> F (a) => (b) { b = Neg(a) }
        <domain: "local", overload: "exp", opset_import: ["": 20]> F (a) => (b) { b = Exp(a) })";
    EXPECT_NEAR(computeFirstOutput(text, {makeIotaTensor({3})}).toDoubles()[2], std::exp(-2), 1e-6);
    runAndVerifyOnCpu(makeGraph(text));
}

std::shared_ptr<const Graph> makeGroupQueryAttention(std::string_view attribute)
{
    return makeGraph(fmt::format(R"(
        g (float[1,4,32] q, float[1,4,16] k, float[1,4,16] v, float[1,1,4,16] pk, float[1,1,4,16] pv) => (y)
        <int32[1] last = {{3}}, int32 total = {{4}}> {{
            y, nk, nv = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, {}>(q, k, v, pk, pv, last,
                                                                                              total) }})",
                                 attribute));
}

TEST(NativeSupportTest, UnsupportedAttributeValueFallsBackToOnnxRuntime)
{
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(makeGroupQueryAttention("causal = 1"))),
                ElementsAre(testing::StartsWith("cpu:")));
    const auto bidirectionalGraph = makeGroupQueryAttention("causal = 0");
    const OpConstraints causalOnly{1, 1, "causal=1 kv_num_heads num_heads"};
    EXPECT_THAT(checkNativeSupport(bidirectionalGraph->nodes[0], causalOnly).value().toString(), HasSubstr("causal=0"));
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(bidirectionalGraph)), ElementsAre("reference:GroupQueryAttention"));
}

TEST(NativeSupportTest, UnknownAttributeKeepsShapesAndIsNamedInError)
{
    const auto graph = makeGroupQueryAttention("future_option = 1");
    EXPECT_EQ(graph->getShape(graph->outputs[0]), (Shape{1, 4, 32}));
    EXPECT_THAT(graph->assumptions, testing::Contains(HasSubstr("'future_option'")));
    EXPECT_THAT(captureErrorMessage([&] { runAndVerifyOnCpu(graph); }), HasSubstr("future_option"));
}

TEST(NativeSupportTest, OpsetOutsideTheDeclaredRangeIsRejected)
{
    EXPECT_FALSE(checkNativeSupport({.opType = "Add", .opset = 7}));
    for (const int opset : {6, kMaxOpset + 1})
        EXPECT_EQ(checkNativeSupport({.opType = "Add", .opset = opset}).value().detail, fmt::format("opset {}", opset));
}

TEST(ShapeCorrectionTest, InferredShapesMatchOnnxRuntime)
{
    const std::vector<std::pair<std::string, Shape>> cases = {
        {"g (float[1,1,10,10] x) => (y) <float[4] s = {1, 1, 0.7, 0.9}> { y = Resize(x, , s) }", {1, 1, 7, 9}},
        {"g (float[1,1,10,10] x) => (y) <float[1] s = {0.7}> { y = Resize<axes = [-1]>(x, , s) }", {1, 1, 10, 7}},
        {"g (float[1,32,1] x, float[16] w) => (y) <int64 step = {8}> { y = STFT(x, step, w) }", {1, 3, 9, 2}},
        {R"(g (float[1,3,4] a, float[2,4,5] b) => (y) { y = Einsum<equation = "bij,bjk->bik">(a, b) })", {2, 3, 5}},
        {R"(g (float[1,3,4] a, float[2,4,5] b) => (y) { y = Einsum<equation = "...kj,...ji">(a, b) })", {2, 5, 3}},
        {"g (float[3,2] x, float[2,1,1] slope) => (y) { y = PRelu(x, slope) }", {2, 3, 2}},
        {"g (float[1] x) => (y) <float a = {0}, float b = {0.3}, float c = {0.1}> { r = Range(a, b, c) y = Add(x, r) }",
         {4}},
    };
    for (const auto& [text, shape] : cases) {
        SCOPED_TRACE(text);
        EXPECT_EQ(inferOutputShape(text), shape);
        runAndVerifyOnCpu(makeGraph(text));
    }
}

TEST(ShapeCorrectionTest, AlignCornersUsesRoundedOutputSize)
{
    for (const int dtype : {1, 6}) {
        const std::string text = fmt::format(R"(g (float[1,1,5] x) => (y) <float[3] s = {{1, 1, 0.7}}> {{
            c = Cast<to = {}>(x)
            y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(c, , s) }})",
                                             dtype);
        EXPECT_THAT(computeFirstOutput(text, {makeIotaTensor({1, 1, 5})}).toDoubles(), ElementsAre(0, 2, 4));
    }
}

TEST(FusionTest, NormThatIsScaledByItsOwnSquareIsNotRecomposed)
{
    runAndVerifyOnCpu(makeGraph(R"(g (float[9] x) => (y) <float two = {2}, float e = {0.00001}> {
        p = Pow(x, two)  m = ReduceMean<axes = [-1]>(p)  a = Add(m, e)  r = Sqrt(a)  d = Div(x, r)  y = Mul(d, p) })",
                                {}, 17));
}

TEST(ShapeCorrectionTest, OutOfRangeAxisIsRejectedAtEveryOpset)
{
    for (const int opset : {10, 17}) {
        for (const auto* node : {"ReduceMean<axes = [-1]>", "Softmax", "ArgMax<axis = 0>"})
            EXPECT_THAT(captureErrorMessage(
                            [&] { makeGraph(fmt::format("g (float x) => (y) {{ y = {}(x) }}", node), {}, opset); }),
                        HasSubstr("out of range for an input of rank 0"));
    }
}

TEST(ReferenceKernelTest, Int64MaxOrdersValuesAbove32Bits)
{
    const Tensor x = makeInt64Vector({3'000'000'000, 5, 2'147'483'653, 1'700'000'000'000, 4'000'000'000, -7, 0, 12});
    EXPECT_THAT(computeFirstOutput("g (int64[8] x) => (y) <int64 k = {1000}> { y = Max(x, k) }", {x}).toIntegers(),
                ElementsAre(3'000'000'000, 1000, 2'147'483'653, 1'700'000'000'000, 4'000'000'000, 1000, 1000, 1000));
}

TEST(ReferenceKernelTest, SamePaddingMatchesSpecForLargeStridesAndDilations)
{
    const auto runMaxPool = [](std::string_view attributes) {
        const std::string text = fmt::format(R"(g (float[1,1,8] x) => (y) {{
            d = Cast<to = 11>(x)  y = MaxPool<auto_pad = "SAME_UPPER", {}>(d) }})",
                                             attributes);
        return computeFirstOutput(text, {makeIotaTensor({1, 1, 8})}).toDoubles();
    };
    EXPECT_THAT(runMaxPool("kernel_shape = [1], strides = [4]"), ElementsAre(0, 4));
    EXPECT_THAT(runMaxPool("kernel_shape = [2], dilations = [2]"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 6));
}

TEST(ReferenceKernelTest, SamePaddingMatchesSpecInsideSubgraph)
{
    const std::string text = R"(g (float[1,1,8] x) => (y) <float[1,1,1] one = {1}, bool yes = {1}> {
        y = If<then_branch = t () => (float[1,1,2] a) { a = Conv<strides = [4], auto_pad = "SAME_UPPER">(x, one) },
               else_branch = e () => (float[1,1,8] b) { b = Neg(x) }>(yes) })";
    EXPECT_THAT(computeFirstOutput(text, {makeIotaTensor({1, 1, 8})}).toDoubles(), ElementsAre(0, 4));
    runAndVerifyOnCpu(makeGraph(text));
}

TEST(ReferenceKernelTest, LongSumsDoNotDriftAndVerify)
{
    constexpr std::int64_t kCount = 2'000'000;
    const Tensor x = Tensor::fromVector(DataType::Float32, {kCount}, std::vector(kCount, 0.1F));
    for (const auto& [op, expected] : std::map<std::string, double>{{"ReduceL1", 0.1 * kCount},
                                                                    {"ReduceL2", 0.1 * std::sqrt(kCount)},
                                                                    {"ReduceLogSum", std::log(0.1 * kCount)},
                                                                    {"ReduceLogSumExp", 0.1 + std::log(kCount)},
                                                                    {"ReduceMean", 0.1},
                                                                    {"ReduceSum", 0.1 * kCount},
                                                                    {"ReduceSumSquare", 0.01 * kCount}}) {
        const std::string text = fmt::format("g (float[{}] x) => (y) {{ y = {}(x) }}", kCount, op);
        EXPECT_NEAR(computeFirstOutput(text, {x}).toDoubles().front(), expected, 1e-5 * expected) << op;
        std::vector<std::string> assumptions;
        EXPECT_NEAR(ort::getReferenceRuntime()
                        .computeOutputs(*makeGraph(text), std::array{x}, assumptions)[0]
                        .toDoubles()
                        .front(),
                    expected, 1e-5 * expected)
            << op;
    }
}

TEST(OpsetTest, AttentionRunsWithTheWindowOfOpset25)
{
    const auto graph =
        makeGraph("g (float[1,2,4,8] q) => (y) { y = Attention<left_window_size = 1>(q, q, q) }", {}, 25);
    EXPECT_EQ(graph->getShape(graph->outputs[0]), (Shape{1, 2, 4, 8}));
    runAndVerifyOnCpu(graph);
}

TEST(ReferenceKernelTest, IntegerOperandsThatWouldTrapOrRoundAreRejected)
{
    const auto getError = [](std::string_view nodes, std::int64_t a, std::int64_t b) {
        return captureErrorMessage([&] {
            computeFirstOutput(fmt::format("g (int64[1] a, int64[1] b) => (y) {{ {} }}", nodes),
                               {makeInt64Vector({a}), makeInt64Vector({b})});
        });
    };
    EXPECT_THAT(getError("y = Div(a, b)", INT64_MIN, -1), HasSubstr("overflows"));
    EXPECT_THAT(getError("y = Pow(a, b)", 3, 39), HasSubstr("exceeds 2^53"));
    EXPECT_THAT(getError("c = Concat<axis = 0>(a, b) y = ReduceSum(c)", (1LL << 60) + 1, -(1LL << 60)),
                HasSubstr("exceeds 2^53"));
    EXPECT_THAT(getError("y = Div(a, b)", 1, 0), testing::EndsWith("on the cpu: Integer division by zero"));
}

TEST(ReferenceKernelTest, BroadcastDivIsRejectedOnlyIfItPairsMinimumWithMinusOne)
{
    const auto divideColumn = [](const Shape& divisorShape, std::vector<std::int64_t> divisors) {
        return computeFirstOutput(fmt::format("g (int64[2,1] a, int64[{}] b) => (y) {{ y = Div(a, b) }}",
                                              fmt::join(divisorShape, ",")),
                                  {makeInt64Vector({INT64_MIN, 6}).reshape({2, 1}),
                                   makeInt64Vector(std::move(divisors)).reshape(divisorShape)})
            .toIntegers();
    };
    EXPECT_THAT(divideColumn({2, 2}, {1, 2, -1, 3}), ElementsAre(INT64_MIN, INT64_MIN / 2, -6, 2));
    EXPECT_THAT(divideColumn({2, 2, 1}, {1, -1, 2, -1}), ElementsAre(INT64_MIN, -6, INT64_MIN / 2, -6));
    EXPECT_THAT(captureErrorMessage([&] { divideColumn({2, 2}, {1, -1, 2, 3}); }), HasSubstr("overflows"));
    EXPECT_THAT(captureErrorMessage([&] { divideColumn({2, 2, 1}, {1, 2, -1, 3}); }), HasSubstr("overflows"));
    EXPECT_THAT(captureErrorMessage([&] { divideColumn({2}, {1, -1}); }), HasSubstr("overflows"));
}

TEST(ReferenceKernelTest, ErrorsOmitSourceLocationAndSignature)
{
    for (const auto* node : {"y = Reshape(x, i)", "y = GatherND(x, i)", "y, k = TopK(x, i)"}) {
        const std::string error = captureErrorMessage([&] {
            computeFirstOutput(fmt::format("g (float[2] x, int64[1] i) => (y) {{ {} }}", node),
                               {makeIotaTensor({2}), makeInt64Vector({7})});
        });
        EXPECT_THAT(error,
                    AllOf(HasSubstr("The run failed at"), Not(testing::ContainsRegex(R"(::|\.cc|\.h:|Status)"))));
    }
}

} // namespace
} // namespace placelens::test
