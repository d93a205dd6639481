#pragma once

#include "packaging/appimage/squash_image.h"

#include <optional>

// Each function returns a directory that stays locked until this process, the program that it execs, and all their
// children have exited. The lock distinguishes a directory in use from one that may be removed.
namespace placelens::appimage {

/// Extracts `image` into the subdirectory `cacheKey` of the user's cache, and removes the other unlocked ones.
/// Returns std::nullopt if the cache is not private, is out of space, or is mounted noexec.
std::optional<std::filesystem::path> extractToCache(const SquashImage& image, const std::string& cacheKey);

/// Extracts `image` into a private temporary directory, which is removed when the program exits or is killed.
std::filesystem::path extractToTempDirectory(const SquashImage& image);

} // namespace placelens::appimage
