#pragma once

#include <filesystem>
#include <span>

namespace placelens::gui {

/// Starts logging to the file that the user's windows and their workers share, or to memory if the cache directory is
/// not writable. With `isVerbose`, also logs to standard error. Must be called before any thread starts, because
/// the function sets an environment variable.
void startWindowLog(std::span<const char* const> commandLine, bool isVerbose);

/// Writes a copy of the log. Throws Error if `outputPath` is an existing file other than a log, or is not writable.
void saveWindowLog(const std::filesystem::path& outputPath);

} // namespace placelens::gui
