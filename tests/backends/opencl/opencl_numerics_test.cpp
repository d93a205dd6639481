#include "backends/opencl/devices.h"
#include "backends/opencl/gpu_plan.h"
#include "backends/opencl/tuning/gemm_probe.h"
#include "backends/opencl/validation_cache.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/gpu_device.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/executors.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <ranges>

namespace placelens::test {
namespace {

using Doubles = std::vector<double>;

class OpenClNumericsTest : public testing::Test
{
protected:
    static constexpr double kInf = std::numeric_limits<double>::infinity();
    static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

    /// Runs every op of `graph` on the device, and returns the first output.
    Tensor computeOnDevice(const std::shared_ptr<const Graph>& graph, const std::vector<Tensor>& inputs) const
    {
        const opencl::GpuPlan gpuPlan(*graph, opencl::Lowering(*graph, setup));
        for (const FusedOp& fusedOp : gpuPlan.plan.fusedOps)
            EXPECT_EQ(fusedOp.device, kGpu) << graph->describeNode(fusedOp.anchor);
        const std::size_t faultCount = opencl::KnownFaults().size();
        Tensor output = makeExecutor(graph, {}, setup).computeOutputs(gpuPlan.plan, inputs).front();
        EXPECT_EQ(opencl::KnownFaults().size(), faultCount) << "A kernel failed validation and fell back to the CPU.";
        return output;
    }

    /// Fills the i-th float32 input by repeating values[i], runs `body` on the device, and returns the first output.
    Doubles computeFloatOutput(const std::string& inputs, const std::string& body,
                               const std::vector<Doubles>& values) const
    {
        const auto graph = makeGraph(formatGraphText(inputs, body), {}, 23);
        std::vector<Tensor> tensors;
        for (const auto& [input, pattern] : std::views::zip(graph->inputs, values)) {
            std::vector<float> elements(static_cast<std::size_t>(graph->getType(input).getElementCount()));
            for (std::size_t index = 0; index < elements.size(); ++index)
                elements[index] = static_cast<float>(pattern[index % pattern.size()]);
            tensors.push_back(Tensor::fromVector(DataType::Float32, graph->getShape(input), std::move(elements)));
        }
        return computeOnDevice(graph, tensors).toDoubles();
    }

    /// Finite elements may differ by `tolerance` times the larger of 1 and their magnitude. Others must be equal.
    static testing::AssertionResult isClose(const Doubles& actual, const Doubles& expected, double tolerance = 0)
    {
        if (actual.size() != expected.size())
            return testing::AssertionFailure() << actual.size() << " elements, expected " << expected.size();
        for (std::size_t index = 0; index < actual.size(); ++index) {
            const double value = actual[index];
            const double expectedValue = expected[index];
            const bool isMatch =
                std::isfinite(expectedValue)
                    ? std::abs(value - expectedValue) <= tolerance * std::max(1.0, std::abs(expectedValue))
                    : value == expectedValue || (std::isnan(value) && std::isnan(expectedValue));
            if (!isMatch)
                return testing::AssertionFailure()
                       << fmt::format("element {} is {}, expected {}", index, value, expectedValue);
        }
        return testing::AssertionSuccess();
    }

    opencl::GpuSetup setup{&opencl::getDefaultTuningTarget(), opencl::requireDevice().limits};
};

/// The parameter is the number of lanes that share a row: 1 as on a CPU, or 64 as on a GPU.
class OpenClRowNumericsTest : public OpenClNumericsTest, public testing::WithParamInterface<int>
{
protected:
    OpenClRowNumericsTest() { setup.limits.isCpu = GetParam() == 1; }
};

TEST_F(OpenClNumericsTest, UnaryOpsPropagateNanAndInfinity)
{
    // std::clamp propagates NaN.
    const std::map<std::string, double (*)(double)> referenceFunctions{
        {"Relu", [](double x) { return std::clamp(x, 0.0, kInf); }},
        {"LeakyRelu", [](double x) { return x < 0 ? 0.01 * x : x; }},
        {"HardSigmoid", [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); }},
        {"HardSwish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
        {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
        {"Softplus", [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); }},
        {"Gelu", [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
        {R"(Gelu<approximate = "tanh">)",
         [](double x) { return x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2; }},
        {"Tanh", [](double x) { return std::tanh(x); }},
        {"Erf", [](double x) { return std::erf(x); }},
        {"Log", [](double x) { return std::log(x); }},
        {"Sqrt", [](double x) { return std::sqrt(x); }},
        {"Reciprocal", [](double x) { return 1 / x; }}};
    const Doubles x{kNan, kInf, -kInf, 0, -0.0, 0.5, -2, 200, -200, 0x1p100, -0x1p100};
    for (const auto& [op, reference] : referenceFunctions) {
        const auto expected = x | std::views::transform(reference) | std::ranges::to<std::vector>();
        EXPECT_TRUE(isClose(computeFloatOutput("float[11] x", "y = " + op + "(x)", {x}), expected, 1e-6)) << op;
        if (op != "Softplus" && op != "Erf" && op != "Log" && op != "Sqrt" && op != "Reciprocal") {
            EXPECT_TRUE(isClose(
                computeFloatOutput("float[11,1] x, float[1,1] w", "p = MatMul(x, w)  y = " + op + "(p)", {x, {1}}),
                expected, 1e-6))
                << op << " as an epilogue";
        }
    }
    EXPECT_TRUE(isClose(computeFloatOutput("float[2] x", "a = Abs(x)  y = Reciprocal(a)", {{-0.0, -kInf}}), {kInf, 0}));
}

TEST_P(OpenClRowNumericsTest, ExtremaPropagateNan)
{
    const Doubles a{kNan, 1, -kInf, kInf};
    const Doubles b{1, kNan, -kInf, 2};
    EXPECT_TRUE(
        isClose(computeFloatOutput("float[4] a, float[4] b", "y = Max(a, b)", {a, b}), {kNan, kNan, -kInf, kInf}));
    EXPECT_TRUE(isClose(computeFloatOutput("float[4] a, float[4] b", "y = Min(a, b)", {a, b}), {kNan, kNan, -kInf, 2}));
    EXPECT_TRUE(isClose(computeFloatOutput("float[4] a", R"(low = Constant<value_float = 0.0>()
        high = Constant<value_float = 6.0>()  y = Clip(a, low, high))",
                                           {a}),
                        {kNan, 1, 0, 6}));

    Doubles rows(400, -kInf);
    rows[0] = rows[177] = rows[299] = kNan;
    for (const char* body : {"y = GlobalMaxPool(x)", "y = MaxPool<kernel_shape = [100]>(x)",
                             "axes = Constant<value_ints = [2]>()  y = ReduceMax(x, axes)",
                             "axes = Constant<value_ints = [2]>()  y = ReduceMin(x, axes)", "y = GlobalAveragePool(x)",
                             "y = AveragePool<kernel_shape = [100]>(x)"})
        EXPECT_TRUE(isClose(computeFloatOutput("float[1,4,100] x", body, {rows}), {kNan, kNan, kNan, -kInf})) << body;
}

TEST_P(OpenClRowNumericsTest, NonFiniteElementAffectsOnlyItsRow)
{
    const Doubles x{1, kNan, 1, 1, 1, kInf, 0, -kInf, 0, -kInf, -kInf, -kInf};
    EXPECT_TRUE(isClose(computeFloatOutput("float[4,3] x", "y = Softmax(x)", {x}),
                        {kNan, kNan, kNan, kNan, kNan, kNan, 0.5, 0, 0.5, kNan, kNan, kNan}));
    const double logHalf = std::log(0.5);
    EXPECT_TRUE(isClose(computeFloatOutput("float[4,3] x", "y = LogSoftmax(x)", {x}),
                        {kNan, kNan, kNan, kNan, kNan, kNan, logHalf, -kInf, logHalf, kNan, kNan, kNan}, 1e-6));
    const Doubles pairs{1, kNan, 1, kInf, -41, 41};
    EXPECT_TRUE(isClose(
        computeFloatOutput("float[3,2] x, float[2] s", "y = LayerNormalization<epsilon = 0.0>(x, s)", {pairs, {1}}),
        {kNan, kNan, kNan, kNan, -1, 1}));
    EXPECT_TRUE(isClose(
        computeFloatOutput("float[3,2] x, float[2] s", "y = RMSNormalization<epsilon = 0.0>(x, s)", {pairs, {1}}),
        {kNan, kNan, 0, kNan, -1, 1}));
}

TEST_F(OpenClNumericsTest, QuotientsRootsAndPowersOfIntegersAreExact)
{
    Doubles integers(1000);
    std::ranges::iota(integers, 1);
    const auto transformIntegers = [&](auto function) {
        return integers | std::views::transform(function) | std::ranges::to<Doubles>();
    };
    const Doubles multiples = transformIntegers([](double n) { return 41 * n; });
    EXPECT_TRUE(isClose(computeFloatOutput("float[1000] a, float d", "y = Div(a, d)", {multiples, {41}}), integers));
    EXPECT_TRUE(isClose(computeFloatOutput("float[1000] a, float[1000] d", "y = Div(a, d)", {multiples, integers}),
                        Doubles(1000, 41)));
    EXPECT_TRUE(
        isClose(computeFloatOutput("float[1000] x", "y = Sqrt(x)", {transformIntegers([](double n) { return n * n; })}),
                integers));
    EXPECT_TRUE(isClose(computeFloatOutput("float[5] a, float[5] d", "y = Div(a, d)",
                                           {{1, 0, kInf, 1, kInf}, {-0.0, 0, 2, kInf, kInf}}),
                        {-kInf, kNan, kInf, 0, kNan}));
    EXPECT_TRUE(isClose(computeFloatOutput("float[8] x, float[8] e", "y = Pow(x, e)",
                                           {{3, 10, -7, kNan, -kInf, -2, 0, 1}, {15, 9, 5, 0, 3, 0.5, -1, kNan}}),
                        {14348907, 1e9, -16807, 1, -kInf, kNan, kInf, 1}));
}

TEST_P(OpenClRowNumericsTest, LongSumsDoNotDrift)
{
    constexpr double kCount = 1 << 20;
    const double x = 0.7F;
    for (const auto& [body, expected] :
         std::map<std::string, double>{{"y = GlobalAveragePool(x)", x},
                                       {"y = AveragePool<kernel_shape = [1024, 1024]>(x)", x},
                                       {"y = ReduceSum(x)", kCount * x},
                                       {"y = ReduceL2(x)", 1024 * x}})
        EXPECT_TRUE(isClose(computeFloatOutput("float[1,1,1024,1024] x", body, {{x}}), {expected}, 1e-6)) << body;

    const Doubles logarithms = computeFloatOutput("float[1048576] x", "y = LogSoftmax(x)", {{0, -x}});
    EXPECT_NEAR(logarithms[0], -std::log(kCount / 2 * (1 + std::exp(-x))), 3e-6);
    EXPECT_TRUE(isClose(
        computeFloatOutput("float[1,2,1048576] x, float[2,1,1048576] w", "y = Conv<group = 2>(x, w)", {{x}, {1}}),
        Doubles(2, kCount * x), 1e-6));
}

TEST_P(OpenClRowNumericsTest, VarianceAvoidsCancellationWithLargeMean)
{
    constexpr std::size_t kLength = 5000;
    std::mt19937 generator(3);
    Doubles x(kLength);
    std::ranges::generate(x, [&] { return 1e6 + static_cast<double>(generator() % 16) / 16; });
    const double mean = std::reduce(x.begin(), x.end()) / kLength;
    double variance = 0;
    for (const double value : x)
        variance += std::pow(value - mean, 2) / kLength;
    const auto expected =
        x | std::views::transform([&](double value) { return (value - mean) / std::sqrt(variance + 1e-5); }) |
        std::ranges::to<Doubles>();
    EXPECT_TRUE(isClose(computeFloatOutput("float[5000] x, float[5000] s", "y = LayerNormalization(x, s)", {x, {1}}),
                        expected, 1e-5));
    EXPECT_TRUE(isClose(computeFloatOutput("float[1,1,5000] x, float[1] s, float[1] b",
                                           "y = InstanceNormalization(x, s, b)", {x, {1}, {0}}),
                        expected, 1e-5));
}

TEST_F(OpenClNumericsTest, LargeKGemmDoesNotDriftAndConfinesInfinityToItsRow)
{
    constexpr std::size_t kDepth = 200'004;
    const double x = 0.7F;
    Doubles lhs(3 * kDepth, x);
    lhs[kDepth + 5] = kInf;
    lhs.back() = kNan;
    Doubles expected(8, kDepth * x);
    expected.resize(16, kInf);
    expected.resize(24, kNan);
    for (const char* text :
         {"2x4 group=2x2 k=8 vector=4", "2x2 group=4x8 k=24 local double", "2x2 group=4x8 k=32 local split"}) {
        setup.tunedRows = {{{3, 8, kDepth}, opencl::parseGemmTile(text), opencl::parseGemmTile(text)}};
        EXPECT_TRUE(isClose(computeFloatOutput("float[3,200004] a, float[200004,8] b", "y = MatMul(a, b)", {lhs, {1}}),
                            expected, 2e-5))
            << text;
    }
}

TEST_F(OpenClNumericsTest, LargeKGemmAccumulatesEveryTermOnce)
{
    for (const char* text :
         {"2x4 group=2x2 k=4 vector=4 image", "3x2 group=2x2 k=7", "2x2 group=4x8 k=24 local double"}) {
        const opencl::GemmProbe probe({.m = 5, .n = 12, .k = 2101});
        EXPECT_NO_THROW(probe.prepareBenchmark(opencl::parseGemmTile(text), setup.limits)) << text;
    }
}

TEST_F(OpenClNumericsTest, InfiniteWeightDoesNotFailKernelValidation)
{
    // Only y[1] is independent of whether the kernel multiplies the infinite weight by the zero padding.
    const Doubles y = computeFloatOutput("float[1,1,3] x", R"(w = Constant<value = float[1,1,3] {inf, 1, 1}>()
        y = Conv<pads = [1, 1]>(x, w))",
                                         {{1}});
    EXPECT_EQ(y[1], kInf);
}

TEST_F(OpenClNumericsTest, IntegerOpsAndCastsAreExact)
{
    using Integers = std::vector<std::int64_t>;
    constexpr std::int64_t kLarge = (std::int64_t{1} << 60) + 1;
    const std::vector inputs{Tensor::fromVector(DataType::Int64, {3}, Integers{kLarge, -kLarge, 3'000'000'000}),
                             Tensor::fromVector(DataType::Int64, {3}, Integers{kLarge - 1, 7, 1001})};
    for (const auto& [body, expected] : std::map<std::string, Integers>{
             {"y = Max(a, b)", {kLarge, 7, 3'000'000'000}},
             {"y = Sub(a, b)", {1, -kLarge - 7, 2'999'998'999}},
             {"y = Abs(a)", {kLarge, kLarge, 3'000'000'000}},
             {"g = Greater(a, b)  y = Where(g, b, a)", {kLarge - 1, -kLarge, 1001}},
             {"n = Cast<to = 6>(a)  y = Cast<to = 7>(n)", {1, -1, 3'000'000'000 - (std::int64_t{1} << 32)}},
             {"base = Constant<value_float = -1.0>()  p = Pow(base, a)  y = Cast<to = 7>(p)", {-1, -1, 1}}}) {
        const auto graph = makeGraph("g (int64[3] a, int64[3] b) => (int64[3] y) {" + body + "}");
        EXPECT_EQ(computeOnDevice(graph, inputs).toIntegers(), expected) << body;
    }
    const auto castRoundTrip = [&](int type, const Doubles& x) {
        return computeFloatOutput("float[4] x", fmt::format("c = Cast<to = {}>(x)  y = Cast<to = 1>(c)", type), {x});
    };
    EXPECT_TRUE(isClose(castRoundTrip(7, {-1.9, 1.9, 0x1p40, -0.5}), {-1, 1, 0x1p40, 0}));
    EXPECT_TRUE(isClose(castRoundTrip(2, {-1, 255.9, 257, 0.9}), {255, 255, 1, 0}));
    EXPECT_TRUE(isClose(castRoundTrip(9, {kNan, -0.0, 0.25, 256}), {1, 0, 1, 1}));
    EXPECT_TRUE(isClose(castRoundTrip(10, {2049, 2051, 65520, kNan}), {2048, 2052, kInf, kNan}));
}

TEST_F(OpenClNumericsTest, ScalarsRunOnTheDevice)
{
    EXPECT_TRUE(isClose(
        computeFloatOutput("float a, float b", "s = Sub(a, b)  r = Abs(s)  y = ReduceMean(r)", {{2}, {5}}), {3}));
    EXPECT_TRUE(
        isClose(computeFloatOutput("float[3] a, float[3] b", "p = MatMul(a, b)  y = Relu(p)", {{1, 2, 3}, {2}}), {12}));
}

INSTANTIATE_TEST_SUITE_P(Lanes, OpenClRowNumericsTest, testing::Values(1, 64), testing::PrintToStringParamName());

TEST(OpenClLoweringTest, EmptyTensorsFallBackToCpu)
{
    const opencl::GpuSetup setup{&opencl::getDefaultTuningTarget()};
    for (const char* body : {"y = MatMul(a, b)", "y = ReduceSum(a)", "y = Softmax(a)", "y = Relu(b)"}) {
        const auto graph = makeGraph(formatGraphText("float[3,0] a, float[0,4] b", body));
        EXPECT_FALSE(opencl::Lowering(*graph, setup).lowerSteps(graph->nodes)) << body;
    }
}

} // namespace
} // namespace placelens::test
