#pragma once

#include "core/base/files.h"

#include <string>
#include <vector>

namespace placelens::test {

struct ProcessResult
{
    int exitCode = -1; // The negated signal number if a signal terminated the process.
    std::string stdoutText;
    std::string stderrText;
};

/// Runs `program`, by default the built `placelens`, and waits for it to exit.
ProcessResult runPlacelens(std::vector<std::string> arguments,
                           const std::filesystem::path& program = getExecutableDirectory() / "placelens");

} // namespace placelens::test
