#pragma once

#include <string>
#include <string_view>

namespace placelens::ibm_z {

/// Translates a pattern in the ECMAScript syntax of std::regex to one that matches the same bytes in RE2's Latin-1
/// mode. Throws for a construct that RE2 does not support. Other syntax errors are left for RE2 to report.
std::string translateEcmaScriptToRe2(std::string_view pattern);

} // namespace placelens::ibm_z
