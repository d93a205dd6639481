#pragma once

#include "app/service/worker.h"
#include "core/base/json_fwd.h"
#include "core/base/temporary_directory.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace placelens::worker {

/// The directory in which a host keeps what its clients send. Only its owner can access it.
std::filesystem::path getRemoteCacheDirectory();

/// The worker's side of file transfers: a content-addressed cache of the client's files, and a temporary directory for
/// a job's outputs. Several workers may share the cache. The "operation" of a file request is one of:
/// - "link": "files" maps relative paths to content hashes. The result has the "directory" that holds those files, or
///   else the "missing" hashes.
/// - "store": adds the data since the last such request to the cache, if its content hash is "hash".
/// - "create_output_directory": the result has an empty "directory".
/// - "fetch_output": sends the file "name" of that directory as data lines, and deletes it.
class FileStore
{
public:
    /// Appends `bytes` to the current upload. The next "store" request reports a failure.
    void appendData(std::string_view bytes);

    /// Returns the result of the file request `message`.
    Json executeRequest(const Json& message, const LineWriter& writeLine);

private:
    const std::filesystem::path& getTemporaryDirectory();
    Json linkFiles(const Json& hashesByPath);
    void storeUpload(const std::string& expectedHash);

    std::optional<TemporaryDirectory> m_temporaryDirectory;
    std::ofstream m_upload;
    std::string m_uploadError;
};

} // namespace placelens::worker
