#pragma once

#include "core/base/file_descriptor.h"

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace placelens {

/// A file in the user data directory that processes share. The object holds an exclusive lock for its lifetime, so that
/// read() followed by write() is atomic.
class StoreFile
{
public:
    explicit StoreFile(std::filesystem::path path);

    using PathCallback = std::function<void(const std::filesystem::path&)>;

    /// Calls `reader` if the file exists. If `reader` throws Error, appends the error to `messages` and renames the
    /// file, unless the file has a newer version or is inaccessible. `contentName` is, for example, "calibration".
    void read(const PathCallback& reader, std::string_view contentName, std::vector<std::string>& messages);

    /// Throws Error if read() failed and did not rename the file.
    void write(const PathCallback& writer) const;

private:
    std::filesystem::path m_path;
    FileDescriptor m_lock;
    std::string m_readError;
};

} // namespace placelens
