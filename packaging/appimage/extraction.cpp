#include "packaging/appimage/extraction.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

namespace placelens::appimage {
namespace {

namespace fs = std::filesystem;

/// Returns the file descriptor that holds the lock, or -1 on failure. The descriptor stays open across exec.
int lockDirectory(const fs::path& directory, int mode)
{
    const int descriptor = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (descriptor < 0 || ::flock(descriptor, mode) == 0)
        return descriptor;
    ::close(descriptor);
    return -1;
}

void lockAndRemove(const fs::path& directory, int mode)
{
    if (const int descriptor = lockDirectory(directory, mode); descriptor >= 0) {
        std::error_code ignoredError;
        fs::remove_all(directory, ignoredError);
        ::close(descriptor);
    }
}

std::optional<fs::path> findPrivateCacheDirectory()
{
    const char* xdgCacheHome = std::getenv("XDG_CACHE_HOME");
    const char* homeDirectory = std::getenv("HOME");
    const fs::path cache = xdgCacheHome && xdgCacheHome[0] == '/'
                               ? fs::path(xdgCacheHome)
                               : fs::path(homeDirectory ? homeDirectory : "") / ".cache";
    if (!cache.is_absolute())
        return std::nullopt;
    const fs::path directory = cache / "placelens" / "appimage";
    std::error_code ignoredError;
    fs::create_directories(directory.parent_path(), ignoredError);
    ::mkdir(directory.c_str(), S_IRWXU);
    struct stat status{};
    struct statvfs fileSystemStatus{};
    const bool isUsable = ::lstat(directory.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
                          ::statvfs(directory.c_str(), &fileSystemStatus) == 0 &&
                          (fileSystemStatus.f_flag & ST_NOEXEC) == 0;
    return isUsable ? std::optional(directory) : std::nullopt;
}

/// Starts a daemon that removes `directory` once it is unlocked. The daemon has its own session and inherits no pipes.
void spawnCleanupDaemon(const fs::path& directory, int lockDescriptor)
{
    if (const pid_t child = ::fork(); child != 0) {
        ::waitpid(child, nullptr, 0);
        return;
    }
    if (::setsid() >= 0 && ::fork() == 0) {
        for (int descriptor = 0; descriptor <= std::max(lockDescriptor, 1023); ++descriptor)
            ::close(descriptor);
        lockAndRemove(directory, LOCK_EX);
    }
    ::_exit(0);
}

} // namespace

std::optional<fs::path> extractToCache(const SquashImage& image, const std::string& cacheKey)
{
    const std::optional<fs::path> cache = findPrivateCacheDirectory();
    const int cacheLock = cache ? lockDirectory(*cache, LOCK_EX) : -1;
    if (cacheLock < 0)
        return std::nullopt;
    std::optional<fs::path> imageDirectory = *cache / cacheKey;
    try {
        for (const fs::directory_entry& entry : fs::directory_iterator(*cache)) {
            if (entry.path() != imageDirectory)
                lockAndRemove(entry, LOCK_EX | LOCK_NB);
        }
        image.extractTo(*imageDirectory);
        lockDirectory(*imageDirectory, LOCK_SH);
    } catch (const std::system_error&) {
        lockAndRemove(*imageDirectory, LOCK_EX | LOCK_NB);
        imageDirectory.reset();
    }
    ::close(cacheLock);
    return imageDirectory;
}

fs::path extractToTempDirectory(const SquashImage& image)
{
    std::string directory = fs::absolute(fs::temp_directory_path()) / "placelens-appimage-XXXXXX";
    if (!::mkdtemp(directory.data()))
        throw std::system_error(errno, std::generic_category(),
                                "cannot create the directory " + directory + " in TMPDIR");
    spawnCleanupDaemon(directory, lockDirectory(directory, LOCK_SH));
    image.extractTo(directory);
    return directory;
}

} // namespace placelens::appimage
