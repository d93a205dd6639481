#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace placelens::worker {

/// Starts the copy in its own directory. A development build's RPATH names directories that a host does not have.
inline constexpr std::string_view kLauncherScript = R"(#!/bin/sh
export LD_LIBRARY_PATH="${0%/*}/lib/placelens/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "${0%/*}/bin/placelens" "$@"
)";

/// Returns `placelens`, its shared libraries other than glibc, and its resources, by their paths in an installation.
std::map<std::string, std::filesystem::path> listProgramFiles();

} // namespace placelens::worker
