#include "app/service/remote/file_store.h"

#include "app/service/remote/file_hash.h"
#include "app/service/worker_protocol.h"
#include "core/base/error.h"
#include "core/base/file_descriptor.h"
#include "core/base/files.h"
#include "core/base/json.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <set>
#include <system_error>
#include <utility>

namespace placelens::worker {
namespace {

namespace fs = std::filesystem;

// The subdirectories of the cache.
constexpr auto kBlobDirectory = "blobs";    // Each file is named by its content hash.
constexpr auto kTreeDirectory = "trees";    // Hard links to blobs, under the names that a job expects.
constexpr auto kTemporaryDirectory = "tmp"; // One directory per worker, which remains after SIGKILL or a crash.

void requireRelativePath(const fs::path& path)
{
    if (path.empty() || path.is_absolute() || std::ranges::contains(path, fs::path("..")))
        throw Error("the file name '{}' is outside the cache directory.", path.string());
}

/// Ignores errors, because another worker may be removing the same entries.
void removeStaleEntries(const fs::path& directory, std::chrono::hours maxAge)
{
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(directory, error)) {
        const bool isLinkedBlob = entry.is_regular_file(error) && entry.hard_link_count(error) > 1;
        if (const auto modificationTime = entry.last_write_time(error);
            error || isLinkedBlob || fs::file_time_type::clock::now() - modificationTime < maxAge)
            continue;
        // The rename is atomic, so an interrupted removal leaves no partial tree under a valid name.
        const fs::path removedPath = fs::path(entry.path()).replace_extension("removed");
        fs::rename(entry.path(), removedPath, error);
        fs::remove_all(removedPath, error);
    }
}

void markAsUsed(const fs::path& path)
{
    fs::last_write_time(path, fs::file_time_type::clock::now());
}

} // namespace

fs::path getRemoteCacheDirectory()
{
    return getUserCacheDirectory() / "remote";
}

void FileStore::appendData(std::string_view bytes)
try {
    if (!m_upload.is_open())
        m_upload.open(getTemporaryDirectory() / "upload", std::ios::binary);
    if (m_uploadError.empty() && !(m_upload << bytes).flush())
        m_uploadError = std::generic_category().message(errno);
} catch (const std::exception& error) {
    m_uploadError = error.what();
}

Json FileStore::executeRequest(const Json& message, const LineWriter& writeLine)
try {
    const auto operation = getRequired<std::string>(message, "operation");
    const fs::path outputDirectory = getTemporaryDirectory() / "outputs";
    if (operation == "link")
        return linkFiles(getMember(message, "files"));
    if (operation == "create_output_directory") {
        fs::remove_all(outputDirectory);
        return {{"directory", outputDirectory.string()}};
    }
    if (operation == "store") {
        storeUpload(getRequired<std::string>(message, "hash"));
    } else if (operation == "fetch_output") {
        const fs::path name = getRequired<std::string>(message, "name");
        requireRelativePath(name);
        forEachFileChunk(outputDirectory / name,
                         [&](std::string_view chunk, double /*fraction*/) { writeLine(encodeDataLine(chunk)); });
        fs::remove(outputDirectory / name);
    } else {
        throw Error(R"("operation" is "{}"; expected link, store, create_output_directory or fetch_output.)",
                    operation);
    }
    return Json::object();
} catch (const std::system_error& error) {
    throw Error("cannot use the cache directory {}: {}.", getRemoteCacheDirectory().string(), error.code().message());
}

const fs::path& FileStore::getTemporaryDirectory()
{
    if (!m_temporaryDirectory || !fs::exists(m_temporaryDirectory->getPath())) {
        const fs::path cacheDirectory = getRemoteCacheDirectory();
        fs::create_directories(cacheDirectory);
        fs::permissions(cacheDirectory, fs::perms::owner_all);
        for (const char* name : {kBlobDirectory, kTreeDirectory, kTemporaryDirectory})
            fs::create_directory(cacheDirectory / name);
        m_temporaryDirectory.emplace(cacheDirectory / kTemporaryDirectory);
    }
    markAsUsed(m_temporaryDirectory->getPath());
    return m_temporaryDirectory->getPath();
}

Json FileStore::linkFiles(const Json& hashesByPath)
{
    const fs::path cacheDirectory = getRemoteCacheDirectory();
    const fs::path tree = cacheDirectory / kTreeDirectory / computeContentHash(dumpLosslessJson(hashesByPath));
    if (!fs::exists(tree)) {
        const auto hashes = convertJson<std::map<std::string, std::string>>(hashesByPath, "files");
        std::set<std::string> missingHashes;
        for (const auto& [path, hash] : hashes) {
            requireRelativePath(path);
            requireRelativePath(hash);
            if (!fs::exists(cacheDirectory / kBlobDirectory / hash))
                missingHashes.insert(hash);
        }
        if (!missingHashes.empty())
            return {{"missing", missingHashes}};

        const fs::path partialTree = getTemporaryDirectory() / "tree";
        fs::remove_all(partialTree);
        fs::create_directory(partialTree);
        std::error_code error;
        for (const auto& [path, hash] : hashes) {
            fs::create_directories((partialTree / path).parent_path());
            fs::create_hard_link(cacheDirectory / kBlobDirectory / hash, partialTree / path, error);
            if (error)
                fs::copy_file(cacheDirectory / kBlobDirectory / hash, partialTree / path);
        }
        fs::rename(partialTree, tree, error); // Fails if another worker has created the same tree.
    }
    markAsUsed(tree);
    removeStaleEntries(cacheDirectory / kTreeDirectory, std::chrono::weeks(1));
    removeStaleEntries(cacheDirectory / kBlobDirectory, std::chrono::days(1));
    removeStaleEntries(cacheDirectory / kTemporaryDirectory, std::chrono::days(1));
    return {{"directory", tree.string()}};
}

void FileStore::storeUpload(const std::string& expectedHash)
{
    appendData({}); // An empty file has no data line.
    m_upload = std::ofstream();
    const fs::path path = getTemporaryDirectory() / "upload";
    if (m_uploadError.empty() && ::fsync(FileDescriptor(path, O_WRONLY).getFd()) != 0)
        m_uploadError = std::generic_category().message(errno);
    if (!m_uploadError.empty()) {
        fs::remove(path);
        throw Error("cannot write to {}: {}.", getRemoteCacheDirectory().string(), std::exchange(m_uploadError, {}));
    }
    if (computeFileHash(path, ignoreProgress) != expectedHash) {
        fs::remove(path);
        throw Error("the file changed while it was sent. Try again.");
    }
    fs::rename(path, getRemoteCacheDirectory() / kBlobDirectory / expectedHash);
}

} // namespace placelens::worker
