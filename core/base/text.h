#pragma once

#include "core/base/time.h"

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace placelens {

/// Formats `time` with three significant digits and a scaled unit: "850 ns", "12.3 µs", "1.20 s".
std::string formatTime(Microseconds time);

/// Like formatTime, but always with a sign.
std::string formatTimeDelta(Microseconds delta);

/// Formats `byteCount` with a binary unit, for example "512 B" or "3.50 MiB".
std::string formatBytes(std::int64_t byteCount);

/// Formats `count` with the singular or plural of `noun`, for example "1 op" or "2 ops".
std::string formatCount(std::size_t count, std::string_view noun);

/// Escapes control characters and invalid UTF-8, so that a name from a model cannot inject terminal escape sequences or
/// line breaks.
std::string escapeUnprintable(std::string_view text);

/// Returns `text` as one word of a POSIX shell command. Adds quotes only if they are needed.
std::string quoteForShell(std::string_view text);

/// Returns a hash of `bytes` as 16 hexadecimal digits. Stable across releases.
std::string computeDigest(std::string_view bytes);

/// Removes leading and trailing whitespace.
std::string_view trimWhitespace(std::string_view text);

/// Splits `text` at `separator` and trims each part. Keeps empty parts.
std::vector<std::string_view> splitAndTrim(std::string_view text, char separator);

/// Returns nullopt unless all of `text` parses as a Number. Locale-independent.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text)
{
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

} // namespace placelens
