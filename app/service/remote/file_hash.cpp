#include "app/service/remote/file_hash.h"

#include "core/base/error.h"
#include "core/base/file_descriptor.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <memory>
#include <system_error>

namespace placelens::worker {
namespace {

std::string formatHash(XXH128_hash_t hash)
{
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

[[noreturn]] void throwReadError(const std::filesystem::path& path)
{
    throw Error("cannot read {}: {}.", path.string(), std::generic_category().message(errno));
}

} // namespace

void forEachFileChunk(const std::filesystem::path& path,
                      const std::function<void(std::string_view chunk, double fraction)>& visit)
{
    const FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
    struct stat status{};
    if (file.getFd() < 0 || ::fstat(file.getFd(), &status) != 0)
        throwReadError(path);
    std::string buffer(std::size_t{256} << 10, '\0');
    for (off_t offset = 0; offset < status.st_size;) {
        const ssize_t byteCount =
            ::read(file.getFd(), buffer.data(), std::min<std::size_t>(buffer.size(), status.st_size - offset));
        if (byteCount < 0)
            throwReadError(path);
        if (byteCount == 0)
            throw Error("{} was truncated while it was read. Try again.", path.string());
        visit({buffer.data(), static_cast<std::size_t>(byteCount)},
              static_cast<double>(offset) / static_cast<double>(status.st_size));
        offset += byteCount;
    }
}

std::string computeContentHash(std::string_view bytes)
{
    return formatHash(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string computeFileHash(const std::filesystem::path& path, const ProgressCallback& progress)
{
    const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
    XXH3_128bits_reset(state.get());
    const std::string stage = "Hashing " + path.filename().string();
    forEachFileChunk(path, [&](std::string_view chunk, double fraction) {
        progress(stage, fraction);
        XXH3_128bits_update(state.get(), chunk.data(), chunk.size());
    });
    return formatHash(XXH3_128bits_digest(state.get()));
}

std::string FileHashCache::getHash(const std::filesystem::path& path, const ProgressCallback& progress)
{
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0)
        throwReadError(path);
    // Timestamps are coarse, so a file that changed this recently could change again and keep its FileVersion.
    if (std::time(nullptr) - status.st_ctim.tv_sec <= 2)
        return computeFileHash(path, progress);
    const FileVersion version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                              status.st_ctim.tv_nsec};
    if (!m_hashes.contains(version))
        m_hashes.emplace(version, computeFileHash(path, progress));
    return m_hashes.at(version);
}

} // namespace placelens::worker
