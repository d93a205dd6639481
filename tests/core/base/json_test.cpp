#include "core/base/json.h"
#include "tests/support/errors.h"

#include <gmock/gmock.h>

#include <random>

namespace placelens::test {
namespace {

TEST(JsonTest, LosslessDumpRoundTripsArbitraryBytes)
{
    constexpr std::string_view edgeCaseBytes = "a\"\\u\x1b\x7f\x80\x9b\xbd\xbe\xbf\xc2\xed\xee\xef\xf0\xff";
    std::mt19937 rng(1);
    for (int trial = 0; trial < 2000; ++trial) {
        std::string name(1 + rng() % 6, 0);
        std::ranges::generate(name, [&] { return edgeCaseBytes[rng() % edgeCaseBytes.size()]; });
        const Json value = {{name, {name, 1}}};
        const std::string text = dumpLosslessJson(value);
        ASSERT_TRUE(Json::accept(text)) << text;
        ASSERT_EQ(text.find_first_of("\x1b\x7f"), std::string::npos) << text;
        ASSERT_TRUE(parseJson(text) == value) << text;
    }
}

TEST(JsonTest, RejectsExcessiveNesting)
{
    const std::string nestedText = std::string(100'000, '[') + std::string(100'000, ']');
    EXPECT_THAT(captureErrorMessage([&] { parseJson(nestedText); }), testing::HasSubstr("nested more than 100 deep"));
    EXPECT_EQ(parseJson(R"("\")" + nestedText + '"'), '"' + nestedText);
}

TEST(JsonTest, RejectsUnrepresentableValues)
{
    const Json json = parseJson(R"({"half": 1.5, "below": -1, "above": 3e9, "three": [1, 2, 3], "integral": 4.0})");
    EXPECT_THAT(captureErrorMessage([&] { getRequired<int>(json, "half"); }),
                testing::HasSubstr("1.5 is not an integer"));
    EXPECT_THAT(captureErrorMessage([&] { getRequired<std::size_t>(json, "below"); }),
                testing::HasSubstr(R"("below" is invalid)"));
    EXPECT_THAT(captureErrorMessage([&] { getRequired<int>(json, "above"); }),
                testing::HasSubstr(R"("above" is invalid)"));
    EXPECT_THAT(captureErrorMessage([&] { getRequired<std::array<int, 2>>(json, "three"); }),
                testing::HasSubstr("needs 2 values"));
    EXPECT_EQ(getRequired<int>(json, "integral"), 4);
}

} // namespace
} // namespace placelens::test
