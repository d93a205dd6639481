#pragma once

#include "tests/support/command_line.h"

#include <filesystem>
#include <string>
#include <vector>

namespace placelens::test {

/// The directory of files written by released versions, which every later version must be able to read.
std::filesystem::path getFixtureDirectory();

/// Runs the build environment's Python, whose libraries independently validate PlaceLens's output.
ProcessResult runPython(std::vector<std::string> arguments);

/// Returns the JSON Schema violations in `files`, or "" if they are valid.
std::string findSchemaViolations(const std::vector<std::filesystem::path>& files);

} // namespace placelens::test
