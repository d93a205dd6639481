#include "core/base/error.h"
#include "core/base/file_descriptor.h"
#include "core/base/files.h"
#include "core/base/text.h"

#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <random>
#include <system_error>

namespace placelens {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> pendingTemporaryPath;

void requireSuccess(bool succeeded)
{
    if (!succeeded)
        throw std::system_error(errno, std::generic_category());
}

void writeAllParts(int descriptor, std::span<const std::string_view> parts)
{
    requireSuccess(descriptor >= 0);
    for (std::string_view remainingBytes : parts) {
        while (!remainingBytes.empty()) {
            const ssize_t bytesWritten = ::write(descriptor, remainingBytes.data(), remainingBytes.size());
            requireSuccess(bytesWritten >= 0 || errno == EINTR);
            remainingBytes.remove_prefix(bytesWritten < 0 ? 0 : static_cast<std::size_t>(bytesWritten));
        }
    }
}

fs::path getParentDirectory(const fs::path& path)
{
    return path.has_parent_path() ? path.parent_path() : ".";
}

bool isProcessDescriptorPath(const fs::path& path)
{
    std::error_code ignoredError;
    return fs::equivalent(getParentDirectory(path), "/proc/self/fd", ignoredError);
}

/// Follows symbolic links from `path` and returns the final target, which need not exist.
fs::path resolveSymlinks(fs::path path)
{
    while (fs::is_symlink(path) && !isProcessDescriptorPath(path))
        path = getParentDirectory(path) / fs::read_symlink(path);
    return path;
}

/// A unique path for new content before the rename. The destructor unlinks any file still at that path.
class TemporaryPath
{
public:
    explicit TemporaryPath(const fs::path& directory)
        : m_path(directory / fmt::format(".placelens-{}-{:08x}.tmp", ::getpid(), std::random_device()()))
    {
        pendingTemporaryPath = m_path.c_str();
    }
    ~TemporaryPath()
    {
        ::unlink(m_path.c_str());
        pendingTemporaryPath = nullptr;
    }
    TemporaryPath(const TemporaryPath&) = delete;
    TemporaryPath& operator=(const TemporaryPath&) = delete;

    const fs::path& getPath() const { return m_path; }

private:
    fs::path m_path;
};

void writeReplacementFile(const FileDescriptor& file, const fs::path& originalPath,
                          std::span<const std::string_view> parts)
{
    requireSuccess(file.getFd() >= 0);
    if (struct stat status{}; ::stat(originalPath.c_str(), &status) == 0) {
        // rename() checks only the directory's permissions, so check those of `originalPath` too.
        requireSuccess(::access(originalPath.c_str(), W_OK) == 0);
        std::ignore = ::fchown(file.getFd(), status.st_uid, status.st_gid); // Needs privileges.
        ::fchmod(file.getFd(), status.st_mode & ACCESSPERMS);
    }
    writeAllParts(file.getFd(), parts);
    requireSuccess(::fsync(file.getFd()) == 0);
}

void replaceFile(const fs::path& path, std::span<const std::string_view> parts)
{
    const TemporaryPath temporaryPath(getParentDirectory(path));
    // An O_TMPFILE file is removed if the process is killed. Some file systems, such as NFS, lack O_TMPFILE.
    if (const FileDescriptor anonymousFile(getParentDirectory(path), O_WRONLY | O_TMPFILE);
        anonymousFile.getFd() >= 0) {
        writeReplacementFile(anonymousFile, path, parts);
        requireSuccess(::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", anonymousFile.getFd()).c_str(), AT_FDCWD,
                                temporaryPath.getPath().c_str(), AT_SYMLINK_FOLLOW) == 0);
    } else {
        writeReplacementFile(FileDescriptor(temporaryPath.getPath(), O_WRONLY | O_CREAT | O_EXCL), path, parts);
    }
    fs::rename(temporaryPath.getPath(), path);
}

} // namespace

void writeFileAtomically(const fs::path& path, std::string_view content)
{
    writeFileAtomically(path, std::span(&content, 1));
}

void writeFileAtomically(const fs::path& path, std::span<const std::string_view> parts)
try {
    const fs::file_status existingStatus = fs::status(path); // Throws on a symbolic link cycle.
    const fs::path destination = resolveSymlinks(path);
    if (isProcessDescriptorPath(destination))
        writeAllParts(parseNumber<int>(destination.filename().native()).value_or(-1), parts);
    else if (fs::exists(existingStatus) && !fs::is_regular_file(existingStatus))
        writeAllParts(FileDescriptor(destination, O_WRONLY).getFd(), parts);
    else
        replaceFile(destination, parts);
} catch (const std::system_error& error) {
    throw Error("cannot write {}: {}. Choose a writable file in an existing directory with free space.", path.string(),
                error.code().message());
}

bool wouldReplaceContent(const fs::path& path)
{
    std::error_code ignoredError;
    return fs::is_regular_file(path, ignoredError) && fs::file_size(path, ignoredError) > 0 &&
           !isProcessDescriptorPath(resolveSymlinks(path));
}

void removePendingTemporaryFile() noexcept
{
    if (const char* path = pendingTemporaryPath)
        ::unlink(path);
}

} // namespace placelens
