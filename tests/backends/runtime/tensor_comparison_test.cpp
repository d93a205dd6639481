#include "backends/runtime/tensor_comparison.h"

#include <gmock/gmock.h>

#include <cmath>

namespace placelens {
namespace {

Mismatch compareFloatVectors(const std::vector<float>& actual, const std::vector<float>& expected)
{
    return compareElements(Tensor::fromVector(DataType::Float32, {std::ssize(actual)}, actual),
                           Tensor::fromVector(DataType::Float32, {std::ssize(expected)}, expected));
}

TEST(CompareElementsTest, LargeValuesDoNotMaskErrorInOtherElements)
{
    const Mismatch mismatch = compareFloatVectors({1e8, 1.5, 1e8, 1, -3e38}, {1e8, 1, 1e8, 1, -3e38});
    EXPECT_GT(mismatch.error, 1e-2);
    EXPECT_EQ(mismatch.description, "element [1] is 1.5, expected 1");
}

TEST(CompareElementsTest, DetectsErrorWhenMostElementsAreMasked)
{
    std::vector<float> expected(100);
    std::ranges::generate(expected, [masked = -1e4F] mutable { return masked += 0.25F; });
    expected[0] = expected[1] = 2;
    std::vector<float> actual = expected;
    actual[1] = 2.02F;
    EXPECT_GT(compareFloatVectors(actual, expected).error, 1e-3);
}

TEST(CompareElementsTest, ToleratesCancellationErrorAtTypicalMagnitude)
{
    EXPECT_LT(compareFloatVectors({1, -2, 3e-7, 1e-7, 2}, {1, -2, -1e-7, 0, 2}).error, 1e-3);
}

TEST(CompareElementsTest, UniformlySmallValuesAreComparedAtTheirOwnScale)
{
    EXPECT_GT(compareFloatVectors({1e-9, 3e-9}, {1e-9, 2e-9}).error, 0.1);
}

TEST(CompareElementsTest, NanAndInfinityMustMatch)
{
    EXPECT_EQ(compareFloatVectors({NAN, INFINITY, 0}, {-NAN, INFINITY, -0.0F}).error, 0);
    EXPECT_EQ(compareFloatVectors({NAN}, {1}).error, INFINITY);
    EXPECT_EQ(compareFloatVectors({1}, {NAN}).error, INFINITY);
    EXPECT_EQ(compareFloatVectors({-INFINITY}, {INFINITY}).error, INFINITY);
    EXPECT_EQ(compareFloatVectors({1}, {1, 1}).error, INFINITY);
}

TEST(CompareElementsTest, IntegersAndBooleansAreExact)
{
    constexpr std::int64_t kLarge = std::int64_t{1} << 60; // kLarge + 1 equals kLarge in float64.
    const Mismatch mismatch =
        compareElements(Tensor::fromVector<std::int64_t>(DataType::Int64, {2, 2}, {0, 0, kLarge + 1, 0}),
                        Tensor::fromVector<std::int64_t>(DataType::Int64, {2, 2}, {0, 0, kLarge, 0}));
    EXPECT_EQ(mismatch.error, INFINITY);
    EXPECT_EQ(mismatch.description, "element [1, 0] is 1152921504606846977, expected 1152921504606846976");
    EXPECT_EQ(compareElements(Tensor::fromVector<std::uint8_t>(DataType::Bool, {2}, {1, 1}),
                              Tensor::fromVector<std::uint8_t>(DataType::Bool, {2}, {1, 0}))
                  .error,
              INFINITY);
}

} // namespace
} // namespace placelens
