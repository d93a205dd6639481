#pragma once

namespace placelens::cli {

/// Executes the subcommand named in `argv` and returns the exit status. Throws Error on invalid input.
int executeCommandLine(int argc, char** argv);

} // namespace placelens::cli
