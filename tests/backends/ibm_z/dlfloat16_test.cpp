#include "backends/ibm_z/emulator/dlfloat16.h"

#include "core/base/files.h"
#include "tests/support/models.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <ranges>
#include <sstream>

namespace placelens::ibm_z {
namespace {

/// Returns the DLFLOAT16 code of `value`, read in big-endian byte order as on the NNPA.
unsigned encodeValue(float value, Saturation saturation)
{
    DlFloat16 bigEndianCode{};
    encodeDlFloat16({&value, 1}, &bigEndianCode, kStickLength, saturation);
    const auto bytes = std::bit_cast<std::array<std::uint8_t, 2>>(bigEndianCode);
    return bytes[0] * 256U + bytes[1];
}

float roundToDlFloat16(float value, Saturation saturation)
{
    roundToDlFloat16({&value, 1}, saturation);
    return value;
}

TEST(DlFloat16Test, MatchesOnnxMlirReferenceVectors)
{
    const auto file = test::findReferenceFile("dlfloat16-vectors.csv");
    if (!file)
        GTEST_SKIP();
    std::istringstream lines(readFile(*file));
    std::string line;
    std::getline(lines, line);
    int rowCount = 0;
    for (; std::getline(lines, line); ++rowCount) {
        const auto cells = std::views::split(line, ',') | std::ranges::to<std::vector<std::string>>();
        const auto parseHexCell = [&](std::size_t columnIndex) {
            return static_cast<std::uint32_t>(std::stoul(cells[columnIndex], nullptr, 16));
        };
        const auto value = std::bit_cast<float>(parseHexCell(0));
        EXPECT_EQ(encodeValue(value, Saturation::None), parseHexCell(2)) << line;
        EXPECT_EQ(encodeValue(value, Saturation::All), parseHexCell(3)) << line;
        EXPECT_EQ(std::bit_cast<std::uint32_t>(roundToDlFloat16(value, Saturation::None)), parseHexCell(4)) << line;
    }
    EXPECT_EQ(rowCount, 41);
}

TEST(DlFloat16Test, EveryCodeDecodesPerSpecificationAndRoundTrips)
{
    for (unsigned code = 0; code < 0x10000; ++code) {
        const unsigned magnitude = code & 0x7FFFU;
        const auto bigEndianCode = std::bit_cast<DlFloat16>(
            std::array{static_cast<std::uint8_t>(code >> 8U), static_cast<std::uint8_t>(code & 0xFFU)});
        float value = 0;
        decodeDlFloat16(&bigEndianCode, kStickLength, {&value, 1});
        if (magnitude == 0x7FFF) {
            ASSERT_TRUE(std::isnan(value));
            continue;
        }
        const double absoluteValue =
            magnitude == 0 ? 0 : std::ldexp(1 + (magnitude % 512) / 512.0, static_cast<int>(magnitude >> 9U) - 31);
        ASSERT_EQ(value, code == magnitude ? absoluteValue : -absoluteValue) << code;
        ASSERT_EQ(encodeValue(value, Saturation::None), code);
    }
}

TEST(DlFloat16Test, RoundsToTenSignificantBitsWithTiesAwayFromZero)
{
    std::mt19937 generator(1);
    std::vector<float> values = {1.0F + 0x1p-10F, -1.0F - 0x1p-10F};
    while (values.size() < 5003)
        values.push_back(std::ldexp(std::uniform_real_distribution(-2.0F, 2.0F)(generator),
                                    static_cast<int>(generator() % 40) - 10));
    auto roundedValues = values;
    roundToDlFloat16(roundedValues, Saturation::None);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const int shift = 9 - std::ilogb(values[i]);
        ASSERT_EQ(roundedValues[i], std::ldexp(std::round(std::ldexp(values[i], shift)), -shift)) << values[i];
    }
}

TEST(DlFloat16Test, ClampsInfinityOnlyForConstantsAndNeverClampsNan)
{
    constexpr float kMaxFinite = 8573157376.0F;
    EXPECT_EQ(roundToDlFloat16(-3.4e38F, Saturation::Finite), -kMaxFinite);
    EXPECT_TRUE(std::isnan(roundToDlFloat16(-3.4e38F, Saturation::None)));
    EXPECT_TRUE(std::isnan(roundToDlFloat16(INFINITY, Saturation::Finite)));
    EXPECT_EQ(roundToDlFloat16(INFINITY, Saturation::All), kMaxFinite);
    EXPECT_TRUE(std::isnan(roundToDlFloat16(NAN, Saturation::All)));

    const std::array values = {1.0F, kMaxFinite, -1e10F, INFINITY, NAN};
    EXPECT_EQ(countSaturatedValues(values, Saturation::Finite), 1);
    EXPECT_EQ(countSaturatedValues(values, Saturation::All), 2);
}

} // namespace
} // namespace placelens::ibm_z
