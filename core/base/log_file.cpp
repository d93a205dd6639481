#include "core/base/log_file.h"

#include "core/base/error.h"
#include "core/base/files.h"

#include <sys/file.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

namespace placelens {
namespace {

std::atomic<int> logFileDescriptor = -1;

/// Ignores errors: a full disk must not fail the work that is being logged.
void writeLogText(int descriptor, std::string_view text)
{
    std::ignore = ::write(descriptor, text.data(), text.size());
}

void checkLogIsOpen(int descriptor, const std::filesystem::path& path)
{
    if (descriptor < 0)
        throw Error("cannot write the log {}: {}. Choose a writable file in an existing directory.", path.string(),
                    std::generic_category().message(errno));
}

std::filesystem::path makeProcessDescriptorPath(int descriptor)
{
    return fmt::format("/proc/self/fd/{}", descriptor);
}

class ScopedLogLock
{
public:
    explicit ScopedLogLock(const FileDescriptor& file)
        : m_descriptor(file.getFd())
    {
        ::flock(m_descriptor, LOCK_EX);
    }
    ~ScopedLogLock() { ::flock(m_descriptor, LOCK_UN); }
    ScopedLogLock(const ScopedLogLock&) = delete;
    ScopedLogLock& operator=(const ScopedLogLock&) = delete;

private:
    int m_descriptor;
};

std::size_t getLogSize(const FileDescriptor& file)
{
    return static_cast<std::size_t>(std::max<off_t>(0, ::lseek(file.getFd(), 0, SEEK_END)));
}

/// Returns the text from `offset` to the end of `file`, or an empty string on failure.
std::string readLogText(const FileDescriptor& file, std::size_t offset)
{
    std::string text(std::max(getLogSize(file), offset) - offset, '\0');
    const ssize_t bytesRead = ::pread(file.getFd(), text.data(), text.size(), static_cast<off_t>(offset));
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, bytesRead)));
    return text;
}

} // namespace

const FileKind kLogFileKind{
    "a PlaceLens log", [](const std::filesystem::path& path) { return startsWithLogHeader(readFileHeader(path)); }};

LogSink createLogFileSink(const std::filesystem::path& path)
{
    checkOutputKind(path, kLogFileKind);
    // The target of a path such as /dev/stderr is neither checked nor truncated.
    const auto file = std::make_shared<FileDescriptor>(path, O_WRONLY | O_CREAT | O_APPEND |
                                                                 (wouldReplaceContent(path) ? O_TRUNC : 0));
    checkLogIsOpen(file->getFd(), path);
    logFileDescriptor = file->getFd();
    return {[file](std::string_view line) { writeLogText(file->getFd(), line); }};
}

void writeToLogFileFromSignalHandler(std::string_view text)
{
    if (const int descriptor = logFileDescriptor; descriptor >= 0)
        writeLogText(descriptor, text);
}

SharedLogFile::SharedLogFile(const std::filesystem::path& path)
    : m_file(path, O_RDWR | O_CREAT | O_APPEND)
{
    checkLogIsOpen(m_file.getFd(), path);
    const ScopedLogLock fileLock(m_file);
    if (const std::string header = readFileHeader(path); !header.empty() && !startsWithLogHeader(header))
        throw Error("{} is not {}.", path.string(), kLogFileKind.description);
}

std::shared_ptr<SharedLogFile> SharedLogFile::createInMemory()
{
    const int descriptor = ::memfd_create("placelens-log", MFD_CLOEXEC);
    checkLogIsOpen(descriptor, "in memory");
    auto file = std::make_shared<SharedLogFile>(makeProcessDescriptorPath(descriptor));
    ::close(descriptor);
    return file;
}

void SharedLogFile::appendLine(std::string_view line)
{
    const std::scoped_lock threadLock(m_mutex);
    const ScopedLogLock fileLock(m_file);
    const std::size_t fileSize = getLogSize(m_file);
    std::string text;
    if (m_headerLine.empty())
        m_headerLine = line;
    else if (fileSize == 0)
        text = m_headerLine; // The file was emptied by the user, or by a process that was killed while trimming it.

    if (fileSize >= kMaxBytes) {
        const std::string retainedText = readLogText(m_file, fileSize - kMaxBytes / 2);
        if (::ftruncate(m_file.getFd(), 0) != 0)
            return;
        text = m_headerLine + retainedText.substr(retainedText.find('\n') + 1);
    }
    writeLogText(m_file.getFd(), text.append(line));
}

std::string SharedLogFile::readText()
{
    const std::scoped_lock threadLock(m_mutex);
    const ScopedLogLock fileLock(m_file);
    return readLogText(m_file, 0);
}

std::filesystem::path SharedLogFile::getDescriptorPath() const
{
    return std::filesystem::canonical("/proc/self/fd") / std::to_string(m_file.getFd());
}

LogSink createSharedLogSink(std::shared_ptr<SharedLogFile> file)
{
    return {[file = std::move(file)](std::string_view line) { file->appendLine(line); }, LogLevel::Info};
}

} // namespace placelens
