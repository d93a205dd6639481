#pragma once

#include <string>
#include <string_view>

namespace placelens {

/// Repairs the output of a profiler that may write names into JSON without escaping them. Each such string follows
/// `prefix`, which ends with its opening quote, and ends with `suffix`, which includes its closing quote. A string that
/// already has valid escapes is unchanged, and so is one that lacks `suffix` before the next `objectEnd`, if given.
std::string escapeJsonStrings(std::string_view text, std::string_view prefix, std::string_view suffix,
                              std::string_view objectEnd = {});

/// Returns the string that `name` is read as, if it is written without escaping and repaired by escapeJsonStrings. It
/// differs from `name` only if each backslash happens to start a valid escape.
std::string decodeUnescapedName(std::string_view name);

} // namespace placelens
