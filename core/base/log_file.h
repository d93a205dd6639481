#pragma once

#include "core/base/file_descriptor.h"
#include "core/base/file_kind.h"
#include "core/base/log.h"

#include <cstddef>
#include <memory>
#include <mutex>

namespace placelens {

/// The environment variable in which the GUI passes the path of its SharedLogFile to its workers.
inline constexpr auto kSharedLogVariable = "PLACELENS_SHARED_LOG";

extern const FileKind kLogFileKind;

/// Creates the file at `path`, or replaces an earlier log. Throws Error if `path` is a file of another kind, or is not
/// writable.
LogSink createLogFileSink(const std::filesystem::path& path);

/// Appends `text` to the file of the latest createLogFileSink() call, if there was one. Async-signal-safe.
void writeToLogFileFromSignalHandler(std::string_view text);

/// A size-limited log to which several processes append.
class SharedLogFile
{
public:
    static constexpr std::size_t kMaxBytes = 512 << 10;

    /// Creates the file if it does not exist. Throws Error if `path` is a file of another kind, or is not writable.
    explicit SharedLogFile(const std::filesystem::path& path);

    /// Creates a log that has no directory entry and lasts as long as the result. Throws Error on failure.
    static std::shared_ptr<SharedLogFile> createInMemory();

    /// The first `line` must be the log header. Drops the older half of the lines at kMaxBytes. Ignores I/O errors.
    void appendLine(std::string_view line);

    std::string readText();

    /// A path by which the user's other processes can open this file, even if it has no directory entry.
    std::filesystem::path getDescriptorPath() const;

private:
    FileDescriptor m_file;
    std::mutex m_mutex; // flock() does not exclude threads that share a descriptor.
    std::string m_headerLine;
};

/// The sink omits debug messages, which would evict higher-level messages from `file`.
LogSink createSharedLogSink(std::shared_ptr<SharedLogFile> file);

} // namespace placelens
