#pragma once

#include "core/base/progress.h"

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>

namespace placelens::worker {

/// Calls `visit` with each consecutive chunk of the file at `path`, and the fraction of the file that precedes it.
void forEachFileChunk(const std::filesystem::path& path,
                      const std::function<void(std::string_view chunk, double fraction)>& visit);

/// Returns the XXH3 128-bit hash of `bytes`, or of a file's content, as 32 hexadecimal digits.
std::string computeContentHash(std::string_view bytes);
std::string computeFileHash(const std::filesystem::path& path, const ProgressCallback& progress);

/// Avoids hashing a file again while it is unmodified.
class FileHashCache
{
public:
    std::string getHash(const std::filesystem::path& path, const ProgressCallback& progress);

private:
    /// The device, inode, size and change time. Unlike the modification time, the change time cannot be restored.
    using FileVersion = std::tuple<dev_t, ino_t, off_t, std::int64_t, std::int64_t>;

    std::map<FileVersion, std::string> m_hashes;
};

} // namespace placelens::worker
