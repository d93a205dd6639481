#include "core/base/store_file.h"

#include "core/base/json.h"

#include <sys/file.h>

namespace placelens {
namespace {

std::filesystem::path prepareLockFilePath(const std::filesystem::path& storePath)
{
    std::error_code ignoredError;
    std::filesystem::create_directories(storePath.parent_path(), ignoredError);
    return storePath.parent_path().concat(".lock");
}

} // namespace

StoreFile::StoreFile(std::filesystem::path path)
    : m_path(std::move(path))
    , m_lock(prepareLockFilePath(m_path), O_RDWR | O_CREAT)
{
    ::flock(m_lock.getFd(), LOCK_EX); // Fails for a read-only store, which needs no lock.
}

void StoreFile::read(const PathCallback& reader, std::string_view contentName, std::vector<std::string>& messages)
{
    std::error_code errorCode;
    if (!std::filesystem::exists(m_path, errorCode))
        return;
    try {
        reader(m_path);
        return;
    } catch (const NewerVersionError& error) {
        m_readError = error.what();
    } catch (const Error& error) {
        const std::string backupPath = m_path.string() + ".damaged";
        if (FileDescriptor(m_path, O_RDONLY | O_NONBLOCK).getFd() >= 0 &&
            ::rename(m_path.c_str(), backupPath.c_str()) == 0) {
            messages.push_back(fmt::format("The stored {} is corrupt, and was renamed to {}: {}", contentName,
                                           backupPath, error.what()));
            return;
        }
        m_readError = error.what();
    }
    messages.push_back(fmt::format("The stored {} in {} is not used: {}", contentName, m_path.string(), m_readError));
}

void StoreFile::write(const PathCallback& writer) const
{
    if (!m_readError.empty())
        throw Error("{} is not overwritten: {}", m_path.string(), m_readError);
    if (std::error_code errorCode; !std::filesystem::is_directory(m_path.parent_path(), errorCode))
        throw Error("cannot create the directory {}. Set XDG_DATA_HOME to a writable directory.",
                    m_path.parent_path().string());
    writer(m_path);
}

} // namespace placelens
