#include "tests/backends/cpu/exact_results.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace placelens::test {
namespace {

TEST(DivisionTest, FusedDivIsCorrectlyRounded)
{
    const std::vector<std::pair<std::string, Shape>> producers{
        {defineConstant("w", {1, 1}, 1) + "t = MatMul(x, w)", {100, 1}},
        {defineConstant("w", {1, 1, 1, 1}, 1) + "t = Conv(x, w)", {1, 1, 5, 5}},
        {defineConstant("w", {1, 1, 1, 1}, 1) + "t = Conv(x, w)", {1, 1, 10, 10}},
        {defineConstant("w", {16, 1, 1, 1}, 1) + "t = Conv<group = 16>(x, w)", {1, 16, 3, 3}},
    };
    for (const auto& [producer, shape] : producers) {
        for (const double divisor : {41.0, 255.0, -7.0, 8.0, 0.0, 0x1.8p127}) {
            const Tensor input = generateTensor(shape, [](std::int64_t i) { return 41.0 * static_cast<double>(i); });
            std::vector<double> expected = input.toDoubles();
            for (double& value : expected)
                value /= divisor;
            expectOutput(defineConstant("d", {}, divisor) + producer + " y = Div(t, d)", {input}, expected, {0, 0});
        }
    }
}

TEST(DivisionTest, AttentionDividesScoresAndValues)
{
    // The scores are 2^24 after a division, and 2^24 - 1 after a multiplication by the reciprocal.
    const std::string body = defineConstant("d", {}, 41) + R"(
        s = MatMul(x, x1) t = Div(s, d) m = Add(t, x3) p = Softmax(m) v = Div(x2, d) y = MatMul(p, v))";
    const auto makePair = [](const Shape& shape, float first, float second) {
        return Tensor::fromVector(DataType::Float32, shape, std::vector{first, second});
    };
    expectOutput(
        body,
        {fillTensor({1, 1}, 41), makePair({1, 2}, 0x1p24F, 0), makePair({2, 1}, 82, 0), makePair({1, 2}, 0, 0x1p24F)},
        {1}, {0, 0});
}

TEST(DivisionTest, MeansAndNormsUseExactDivision)
{
    const Tensor ones = fillTensor({1, 1, 41}, 1);
    for (const char* body :
         {"y = ReduceMean(x)", "y = GlobalAveragePool(x)", "y = AveragePool<kernel_shape = [41]>(x)"})
        expectOutput(body, {ones}, {1}, {0, 0});
    expectOutput("y = RMSNormalization<epsilon = 0.0>(x, x1)", {fillTensor({2}, 41), fillTensor({2}, 1)}, {1, 1},
                 {0, 0}, 23);
}

TEST(LongSumTest, FusedBiasDoesNotAbsorbSmallTerms)
{
    expectOutput(defineConstant("w", {64, 1}, 1) + "p = MatMul(x, w) y = Add(p, x1)",
                 {fillTensor({1, 64}, 1), fillTensor({1}, 0x1p24)}, {0x1p24 + 64}, {0, 0});
}

const std::string kToChannelsLast = "t = MaxPool<kernel_shape = [1,1]>(x) ";

TEST(LongSumTest, MeansDoNotDriftInEitherLayout)
{
    const Tensor input = fillTensor({1, 3, 512, 512}, 0.7);
    for (const std::string& layout : {std::string("t = Identity(x) "), kToChannelsLast}) {
        for (const char* body :
             {"y = GlobalAveragePool(t)", "y = AveragePool<kernel_shape = [512,512]>(t)",
              "y = ReduceMean<axes = [2,3]>(t)", "u = Transpose<perm = [0,2,1,3]>(t) y = ReduceMean<axes = [1,3]>(u)"})
            expectOutput(layout + body, {input}, {0.7, 0.7, 0.7}, {2e-6}, 17);
    }
}

TEST(LongSumTest, ReduceSumOverAnyAxesMatchesBruteForce)
{
    const Shape shape{3, 70, 1, 5, 300};
    const Tensor input = generateTensor(shape, [](std::int64_t i) { return static_cast<double>(i % 13); });
    for (const unsigned reducedAxesMask : {0b00001U, 0b00100U, 0b01001U, 0b10010U, 0b01010U, 0b11001U, 0b11111U}) {
        std::string axes;
        std::size_t resultCount = 1;
        std::array<std::size_t, 5> strides{};
        for (std::size_t axis = shape.size(); axis-- > 0;) {
            if ((reducedAxesMask >> axis & 1U) != 0) {
                axes += fmt::format("{}{}", axes.empty() ? "" : ",", axis);
                continue;
            }
            strides.at(axis) = resultCount;
            resultCount *= shape[axis];
        }
        std::vector<double> expected(resultCount);
        for (std::int64_t i = 0; i < getElementCount(shape); ++i)
            expected[i / 105000 * strides[0] + i / 1500 % 70 * strides[1] + i / 300 % 5 * strides[3] +
                     i % 300 * strides[4]] += static_cast<double>(i % 13);
        expectOutput(fmt::format("y = ReduceSum<axes = [{}]>(x)", axes), {input}, expected, {0, 0}, 11);
    }
}

TEST(LongSumTest, InnerProductsDoNotDrift)
{
    constexpr std::int64_t kDepth = 1 << 20;
    expectOutput("y = MatMul(x, x1)", {fillTensor({1, kDepth}, 0.7), fillTensor({kDepth, 1}, 1)}, {0.7 * kDepth},
                 {2e-5});
    expectOutput("y = Conv(x, x1)", {fillTensor({1, 64, kDepth / 64}, 0.7), fillTensor({1, 64, kDepth / 64}, 1)},
                 {0.7 * kDepth}, {2e-5});
}

TEST(LongSumTest, LargeKGemmAddsBiasOncePerRow)
{
    constexpr std::int64_t kDepth = 25000;
    const Tensor lhs =
        generateTensor({55, kDepth}, [](std::int64_t i) { return std::floor(static_cast<double>(i) / kDepth); });
    const Tensor expected =
        generateTensor({55, 3}, [](std::int64_t i) { return std::floor(static_cast<double>(i) / 3) * kDepth + 5; });
    expectOutput("y = Gemm(x, x1, x2)", {lhs, fillTensor({kDepth, 3}, 1), fillTensor({3}, 5)}, expected.toDoubles(),
                 {0, 0});
}

TEST(LongSumTest, SoftmaxDoesNotDriftAlongAnyAxis)
{
    constexpr std::int64_t kLength = 1 << 18;
    const double sum = 1 + (kLength - 1) * std::exp(-0.375);
    for (const std::int64_t innerSize : {1, 2}) {
        const Tensor input =
            generateTensor({kLength, innerSize}, [&](std::int64_t i) { return i < innerSize ? 0 : -0.375; });
        std::vector<double> expected = input.toDoubles();
        for (double& value : expected)
            value = std::exp(value) / sum;
        expectOutput("y = Softmax<axis = 0>(x)", {input}, expected);
    }
}

/// Normalizes each contiguous segment of `length` elements to zero mean and unit variance.
std::vector<double> normalizeSegments(std::vector<double> values, std::int64_t length)
{
    for (auto first = values.begin(); first != values.end(); first += length) {
        const std::span segment(first, first + length);
        const double mean = std::reduce(segment.begin(), segment.end()) / static_cast<double>(length);
        double variance = 0;
        for (const double x : segment)
            variance += (x - mean) * (x - mean) / static_cast<double>(length);
        for (double& x : segment)
            x = (x - mean) / std::sqrt(variance + 1e-5);
    }
    return values;
}

TEST(LongSumTest, NormsAreAccurateWithLargeMean)
{
    constexpr std::int64_t kPixelCount = std::int64_t{150} * 151;
    const std::string parameters =
        defineConstant("one", {4}, 1) + defineConstant("zero", {4}, 0) + defineConstant("scale", {150, 151}, 1);
    const std::vector<std::pair<std::string, std::int64_t>> cases{
        {"y = InstanceNormalization(t, one, zero)", kPixelCount},
        {"y = GroupNormalization<num_groups = 2>(t, one, zero)", 2 * kPixelCount},
        {"y = LayerNormalization<axis = 2>(t, scale)", kPixelCount},
        {"y, m, v = BatchNormalization<training_mode = 1>(t, one, zero, zero, one)", kPixelCount},
    };
    for (const double amplitude : {0.0, 0.1}) {
        const Tensor input =
            generateTensor({1, 4, 150, 151}, [&](std::int64_t i) { return 10000.1 + amplitude * std::sin(i); });
        for (const auto& [body, length] : cases) {
            for (const std::string& layout : {std::string("t = Identity(x) "), kToChannelsLast})
                expectOutput(fmt::format("{}{}{}", parameters, layout, body), {input},
                             normalizeSegments(input.toDoubles(), length), {1e-5, 1e-5});
        }
    }
}

TEST(ResizeTest, NearestTieFollowsNearestModeDespiteInexactScale)
{
    // When 20 pixels are resized to 6, output index 4 maps to coordinate 14.5. In float32, that is off by one ULP.
    const Tensor input = generateTensor({20}, [](std::int64_t i) { return static_cast<double>(i); });
    const auto makeBody = [](std::string_view mode) {
        return fmt::format(R"(sizes = Constant<value_ints = [6]>() y = Resize<nearest_mode = "{}">(x, , , sizes))",
                           mode);
    };
    expectOutput(makeBody("round_prefer_ceil"), {input}, {1, 5, 8, 11, 15, 18}, {0, 0});
    expectOutput(makeBody("round_prefer_floor"), {input}, {1, 4, 8, 11, 14, 18}, {0, 0});
}

TEST(ResizeTest, ShapePreservingScaleCopiesInput)
{
    const Tensor input = generateTensor({3}, [](std::int64_t i) { return static_cast<double>(i); });
    expectOutput(R"(s = Constant<value_floats = [1.1]>() y = Resize<mode = "linear">(x, , s))", {input}, {0, 1, 2},
                 {0, 0});
}

TEST(ResizeTest, AlignCornersIsUnaffectedByScaleRounding)
{
    // In float32, 50 * 0.6 is 30.000002.
    const Tensor input = generateTensor({50}, [](std::int64_t i) { return static_cast<double>(i); });
    const Tensor expected =
        generateTensor({30}, [](std::int64_t i) { return std::floor(static_cast<double>(i) * 49 / 29); });
    expectOutput(R"(s = Constant<value_floats = [0.6]>()
                    y = Resize<coordinate_transformation_mode = "align_corners", nearest_mode = "floor">(x, , s))",
                 {input}, expected.toDoubles(), {0, 0});
}

} // namespace
} // namespace placelens::test
