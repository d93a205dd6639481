#include "core/base/text.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

TEST(TextTest, FormatTimeUsesThreeDigitsAndScaledUnit)
{
    EXPECT_EQ(formatTime(Microseconds(0.85)), "850 ns");
    EXPECT_EQ(formatTime(Microseconds(12.34)), "12.3 µs");
    EXPECT_EQ(formatTime(Microseconds(999.6)), "1.00 ms");
    EXPECT_EQ(formatTimeDelta(Microseconds(-1.2e6)), "−1.20 s");
}

TEST(TextTest, EscapesTerminalControlCharacters)
{
    EXPECT_EQ(escapeUnprintable("层/a\x1b[2J\n\xff\xc2\x9b"), R"(层/a\x1b[2J\x0a\xff\x9b)");
    EXPECT_EQ(escapeUnprintable("a\xe2\x80\xa8\xef\xbf\xbf\xe2\x80\xa7"), "a\\u2028\\uffff\xe2\x80\xa7");
}

} // namespace
} // namespace placelens::test
