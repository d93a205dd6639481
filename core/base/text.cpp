#include "core/base/text.h"

#include <fmt/format.h>
#include <utf8_validity.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

namespace placelens {
namespace {

template <std::size_t Count>
std::string formatScaledQuantity(double quantity, double unitRatio,
                                 const std::array<std::string_view, Count>& unitNames)
{
    std::size_t unitIndex = 0;
    for (; unitIndex + 1 < Count && std::abs(quantity) >= 999.5; ++unitIndex)
        quantity /= unitRatio;
    int decimalCount = 0;
    if (unitIndex > 0 && std::abs(quantity) < 99.95)
        decimalCount = std::abs(quantity) < 9.995 ? 2 : 1;
    return fmt::format("{:.{}f} {}", quantity, decimalCount, unitNames[unitIndex]);
}

/// Returns the first code point of `text` (valid UTF-8) if it is a line separator, a bidirectional control, or invalid
/// in XML.
std::optional<unsigned> decodeUnsafeCodePoint(std::string_view text)
{
    if ((text.front() & 0xF0) != 0xE0)
        return std::nullopt;
    const auto codePoint = static_cast<unsigned>((text[0] & 0x0F) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F));
    const bool isUnsafe = (codePoint >= 0x2028 && codePoint <= 0x202E) ||
                          (codePoint >= 0x2066 && codePoint <= 0x2069) || codePoint >= 0xFFFE;
    return isUnsafe ? std::optional(codePoint) : std::nullopt;
}

} // namespace

std::string formatTime(Microseconds time)
{
    if (time == Microseconds::zero())
        return "0";
    return formatScaledQuantity(time.count() * 1000, 1000, std::array<std::string_view, 4>{"ns", "µs", "ms", "s"});
}

std::string formatTimeDelta(Microseconds delta)
{
    return (delta < Microseconds::zero() ? "−" : "+") + formatTime(std::chrono::abs(delta));
}

std::string formatBytes(std::int64_t byteCount)
{
    return formatScaledQuantity(static_cast<double>(byteCount), 1024,
                                std::array<std::string_view, 5>{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string formatCount(std::size_t count, std::string_view noun)
{
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string escapeUnprintable(std::string_view text)
{
    // Fast path: valid UTF-8 in which no byte can start a character that needs escaping.
    const auto isSafeByte = [](unsigned char byte) {
        return byte >= 0x20 && byte != 0x7F && byte != 0xC2 && byte < 0xE0;
    };
    if (std::ranges::all_of(text, isSafeByte) && utf8_range::IsStructurallyValid(text))
        return std::string(text);

    std::string escapedText;
    escapedText.reserve(text.size());
    const auto escapeByte = [&](unsigned char byte) { escapedText += fmt::format("\\x{:02x}", byte); };
    while (!text.empty()) {
        const std::size_t validByteCount = utf8_range::SpanStructurallyValid(text);
        for (std::size_t i = 0; i < validByteCount; ++i) {
            const auto byte = static_cast<unsigned char>(text[i]);
            const bool startsC1Control = byte == 0xC2 && static_cast<unsigned char>(text[i + 1]) < 0xA0;
            if (startsC1Control) {
                escapeByte(static_cast<unsigned char>(text[++i]));
            } else if (byte < 0x20 || byte == 0x7F) {
                escapeByte(byte);
            } else if (const auto codePoint = decodeUnsafeCodePoint(text.substr(i))) {
                escapedText += fmt::format("\\u{:04x}", *codePoint);
                i += 2;
            } else {
                escapedText += text[i];
            }
        }
        text.remove_prefix(validByteCount);
        if (!text.empty()) {
            escapeByte(static_cast<unsigned char>(text.front()));
            text.remove_prefix(1);
        }
    }
    return escapedText;
}

std::string quoteForShell(std::string_view text)
{
    const auto isLiteral = [](char character) {
        return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
               std::string_view("0123456789_-+=.,:/@").contains(character);
    };
    if (!text.empty() && std::ranges::all_of(text, isLiteral))
        return std::string(text);
    std::string quotedText = "'";
    for (const char character : text)
        quotedText += character == '\'' ? std::string(R"('\'')") : std::string(1, character);
    return quotedText + '\'';
}

std::string computeDigest(std::string_view bytes)
{
    return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string_view trimWhitespace(std::string_view text)
{
    constexpr std::string_view whitespace = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
    return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

std::vector<std::string_view> splitAndTrim(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    for (const auto part : std::views::split(text, separator))
        parts.push_back(trimWhitespace(std::string_view(part)));
    return parts;
}

} // namespace placelens
