#include "backends/cpu/simd/pointwise.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/backends/cpu/exact_results.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <regex>

namespace placelens::test {
namespace {

constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

/// These values occur in real models, in attention masks and overflowed activations.
const std::vector<float> kExtremeValues{-kFloatInfinity,
                                        -3.4e38F,
                                        -1e30F,
                                        -1e4F,
                                        -100,
                                        -20,
                                        -1e-30F,
                                        0,
                                        1e-30F,
                                        20,
                                        100,
                                        1e4F,
                                        1e30F,
                                        kFloatInfinity,
                                        std::numeric_limits<float>::quiet_NaN()};

double computeSigmoid(double x)
{
    return 1 / (1 + std::exp(-x));
}

const std::map<std::string, double (*)(double)> kDefinitions{
    {"y = Abs(x)", [](double x) { return std::abs(x); }},
    {"y = Elu(x)", [](double x) { return x < 0 ? std::expm1(x) : x; }},
    {"y = Erf(x)", [](double x) { return std::erf(x); }},
    {"y = Exp(x)", [](double x) { return std::exp(x); }},
    {"y = Gelu(x)", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
    {"y = Gelu <approximate = \"tanh\"> (x)",
     [](double x) { return x * computeSigmoid(1.5957691216 * (x + 0.044715 * x * x * x)); }},
    {"y = Clip(x, low, high)", [](double x) { return std::clamp(x, -1.0, 6.0); }},
    {"y = Div(x, high)", [](double x) { return x / 6; }},
    {"y = HardSigmoid(x)", [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); }},
    {"y = HardSwish(x)", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"y = LeakyRelu(x)", [](double x) { return x < 0 ? 0.01 * x : x; }},
    {"y = LeakyRelu<alpha = 0.0>(x)", [](double x) { return x < 0 ? 0 * x : x; }},
    {"y = Max(low, x)", [](double x) { return std::max(x, -1.0); }},
    {"y = Min(x, high)", [](double x) { return std::min(x, 6.0); }},
    {"y = PRelu(x, low)", [](double x) { return std::abs(x); }},
    {"r = Relu(x) y = Mul(r, low)", [](double x) { return x < 0 ? 0 : -x; }},
    {"y = Log(x)", [](double x) { return std::log(x); }},
    {"y = Mish(x)", [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }},
    {"y = Reciprocal(x)", [](double x) { return 1 / x; }},
    {"y = Relu(x)", [](double x) { return x < 0 ? 0 : x; }},
    {"y = Sigmoid(x)", computeSigmoid},
    {"s = Sigmoid(x) y = Mul(x, s)", [](double x) { return x * computeSigmoid(x); }},
    {"y = Softplus(x)", [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }},
    {"y = Sqrt(x)", [](double x) { return std::sqrt(x); }},
    {"y = Tanh(x)", [](double x) { return std::tanh(x); }},
};

/// Ops whose output `t` equals their input, each with its input shape, so that every epilogue receives kExtremeValues.
const std::vector<std::pair<std::string, Shape>> kIdentityProducers{
    {"t = Identity(x)", {15}},
    {defineConstant("w", {1, 1}, 1) + "t = MatMul(x, w)", {15, 1}},
    {defineConstant("w", {1, 1, 1, 1}, 1) + "t = Conv(x, w)", {1, 1, 3, 5}},
    {defineConstant("w", {1, 1, 1, 1}, 1) + "t = Conv(x, w)", {1, 1, 10, 15}},
    {defineConstant("w", {19, 1, 1, 1}, 1) + "t = Conv<group = 19>(x, w)", {2, 19, 3, 5}},
    {defineConstant("w", {3, 1, 1}, 1) + "t = Conv<group = 3>(x, w)", {2, 3, 15}},
};

TEST(ExtremeValueTest, FunctionsMatchDefinitionsStandaloneAndInEpilogues)
{
    const std::string bounds = defineConstant("low", {}, -1) + defineConstant("high", {}, 6);
    for (const auto& [producer, shape] : kIdentityProducers) {
        const Tensor input =
            generateTensor(shape, [](std::int64_t i) { return kExtremeValues[i % kExtremeValues.size()]; });
        for (const auto& [body, definition] : kDefinitions) {
            std::vector<double> expected = input.toDoubles();
            std::ranges::transform(expected, expected.begin(), definition);
            expectOutput(
                fmt::format("{}{} {}", bounds, producer, std::regex_replace(body, std::regex(R"(\bx\b)"), "t")),
                {input}, expected, {1e-5, 1e-6});
        }
    }
}

TEST(ExtremeValueTest, OperandsAfterReluInConvolutionEpilogueKeepNan)
{
    const Shape shape{2, 3, 9, 11};
    const Tensor input =
        generateTensor(shape, [](std::int64_t i) { return i % 17 == 0 ? kNan : static_cast<double>(i % 7) - 3; });
    const Tensor residual = generateTensor(shape, [](std::int64_t i) { return static_cast<double>(i); });
    const Tensor scale = generateTensor({3, 1, 1}, [](std::int64_t i) { return static_cast<double>(i + 2); });
    std::vector<double> expected = input.toDoubles();
    for (std::size_t i = 0; i < expected.size(); ++i) {
        const std::size_t channel = i / 99 % 3;
        expected[i] = (std::max(expected[i], 0.0) + static_cast<double>(i)) * static_cast<double>(channel + 2);
    }
    const std::string body = "c = Conv<group = 3>(x, w) r = Relu(c) s = Add(r, x1) y = Mul(s, x2)";
    expectOutput(defineConstant("w", {3, 1, 1, 1}, 1) + body, {input, residual, scale}, expected, {0, 0});
    expectOutput("w = Identity(x3) " + body, {input, residual, scale, fillTensor({3, 1, 1, 1}, 1)}, expected, {0, 0});
}

TEST(ExtremeValueTest, ClipWithNanBoundReturnsNan)
{
    expectOutput("y = Clip(x, x1)", {fillTensor({3}, 1), fillTensor({}, kNan)}, {kNan, kNan, kNan});
}

TEST(ExtremeValueTest, LogIsAccurateForSubnormalValues)
{
    expectOutput("y = Log(x)", {fillTensor({1}, 0x1p-140)}, {-140 * std::numbers::ln2});
}

TEST(ExtremeValueTest, Bf16ClipKeepsNan)
{
    // NaN, -inf, +inf, -2, 1 and 8.
    std::vector<std::uint16_t> values{0x7FC0, 0xFF80, 0x7F80, 0xC000, 0x3F80, 0x4100};
    cpu::clipBf16(values, 0, 6);
    EXPECT_THAT(values, testing::ElementsAre(0x7FC0, 0, 0x40C0, 0, 0x3F80, 0x40C0));
}

/// Rows of 21 elements: finite, with NaN, with +inf, with -inf, all -inf, and with huge values.
double getExtremeRowElement(std::int64_t row, std::int64_t column)
{
    constexpr std::array kOutliers{1.0, kNan, kInf, -kInf, -kInf, 3e38};
    return column == row * 4 || row == 4 ? kOutliers.at(row) : static_cast<double>(column % 5);
}

double computeExtremeLogSoftmax(std::int64_t row, std::int64_t column)
{
    double maximum = -kInf;
    for (std::int64_t i = 0; i < 21; ++i)
        maximum = std::max(maximum, getExtremeRowElement(row, i));
    double sum = 0;
    for (std::int64_t i = 0; i < 21; ++i)
        sum += std::exp(getExtremeRowElement(row, i) - maximum);
    return getExtremeRowElement(row, column) - maximum - std::log(sum);
}

TEST(ExtremeValueTest, SoftmaxIsNanOnlyInRowsWithoutFiniteMaximum)
{
    for (const int axis : {0, 1}) {
        const Shape shape = axis == 1 ? Shape{6, 21} : Shape{21, 6};
        const auto tabulateFunction = [&](double (*function)(std::int64_t, std::int64_t)) {
            return generateTensor(
                shape, [&](std::int64_t i) { return axis == 1 ? function(i / 21, i % 21) : function(i % 6, i / 6); });
        };
        std::vector<double> expected = tabulateFunction(computeExtremeLogSoftmax).toDoubles();
        expectOutput(fmt::format("y = LogSoftmax<axis = {}>(x)", axis), {tabulateFunction(getExtremeRowElement)},
                     expected);
        std::ranges::transform(expected, expected.begin(), [](double x) { return std::exp(x); });
        expectOutput(fmt::format("y = Softmax<axis = {}>(x)", axis), {tabulateFunction(getExtremeRowElement)},
                     expected);
    }
}

TEST(ExtremeValueTest, PoolsAndReductionsPropagateNanAndInfinity)
{
    // Each of the 42 channels holds one of the six rows.
    const Tensor input =
        generateTensor({1, 42, 3, 7}, [](std::int64_t i) { return getExtremeRowElement(i / 21 % 6, i % 21); });
    const std::vector<double> maxima{4, kNan, kInf, 4, -kInf, 3e38};
    const std::vector<double> means{41.0 / 21, kNan, kInf, -kInf, -kInf, 3e38 / 21};
    const std::vector<std::pair<std::string, std::vector<double>>> cases{
        {"y = MaxPool<kernel_shape = [3,7]>(x)", maxima},
        {"y, indices = MaxPool<kernel_shape = [3,7]>(x)", maxima},
        {"y = GlobalMaxPool(x)", maxima},
        {"t = Transpose<perm = [0,2,1,3]>(x) y = ReduceMax<axes = [1,3]>(t)", maxima},
        {"y = ReduceMin<axes = [2,3]>(x)", {0, kNan, 0, -kInf, -kInf, 0}},
        {"y = AveragePool<kernel_shape = [3,7]>(x)", means},
        {"y = GlobalAveragePool(x)", means},
    };
    for (const auto& [body, results] : cases)
        expectOutput(body, {input}, generateTensor({42}, [&](std::int64_t i) { return results[i % 6]; }).toDoubles(),
                     {}, 17);
}

TEST(ExtremeValueTest, LrnConfinesOutlierToItsWindow)
{
    for (const double outlier : {1e8, kNan}) {
        const Tensor input = generateTensor({1, 16, 4, 4}, [&](std::int64_t i) { return i < 16 ? outlier : 1; });
        expectOutput(R"(n = LRN<size = 5, alpha = 5.0, bias = 11.0>(x)
                        y = Slice<starts = [3], ends = [14], axes = [1]>(n))",
                     {input}, std::vector(11UZ * 16, 0.125), {}, 9);
    }
}

TEST(ExtremeValueTest, BatchNormWithZeroVarianceReturnsInfinity)
{
    const std::string body = defineConstant("w", {1, 2, 1, 1}, 1) + defineConstant("one", {1}, 1) +
                             defineConstant("zero", {1}, 0) +
                             "c = Conv(x, w) y = BatchNormalization<epsilon = 0.0>(c, one, zero, zero, zero)";
    expectOutput(body, {Tensor::fromVector(DataType::Float32, {1, 2, 1, 2}, std::vector{2.0F, -2.0F, -1.0F, 1.0F})},
                 {kInf, -kInf});
}

TEST(ExtremeValueTest, AttentionScalesOperandsBeforeMatMulToAvoidOverflow)
{
    const std::string body = defineConstant("small", {}, 1e-25) + R"(
        q = Mul(x, small) k = Mul(x1, small) s = MatMul(q, k) p = Softmax(s) y = MatMul(p, x2))";
    expectOutput(body, {fillTensor({1, 2, 4}, 1e25), fillTensor({1, 4, 8}, 1e25), fillTensor({1, 8, 3}, 5)},
                 std::vector(6, 5.0));
}

TEST(ExtremeValueTest, AttentionIsNanOnlyForQueriesWithoutFiniteMaximum)
{
    const Tensor mask = generateTensor({6, 21}, [](std::int64_t i) { return getExtremeRowElement(i / 21, i % 21); });
    expectOutput("s = MatMul(x, x1) m = Add(s, x3) p = Softmax(m) y = MatMul(p, x2)",
                 {fillTensor({6, 4}, 1), fillTensor({4, 21}, 1), fillTensor({21, 1}, 5), mask},
                 {5, kNan, kNan, 5, kNan, 5});
}

TEST(ExtremeValueTest, DecomposedSwishPropagatesNanQuotient)
{
    expectOutput("s = Sigmoid(x) a = Mul(s, x1) b = Div(a, x1) y = Mul(b, x)", {fillTensor({2}, 1), fillTensor({2}, 0)},
                 {kNan, kNan});
}

} // namespace
} // namespace placelens::test
