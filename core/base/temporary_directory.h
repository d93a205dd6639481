#pragma once

#include "core/base/error.h"

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>
#include <system_error>

namespace placelens {

/// A new private directory, which is deleted with its contents when this object is destroyed.
class TemporaryDirectory
{
public:
    TemporaryDirectory()
        : TemporaryDirectory(std::filesystem::temp_directory_path())
    {}

    explicit TemporaryDirectory(const std::filesystem::path& parentDirectory)
    {
        std::string path = parentDirectory / "placelens-XXXXXX";
        Registry& registry = getRegistry();
        const std::scoped_lock lock(registry.mutex);
        if (!::mkdtemp(path.data()))
            throw Error("cannot create the directory {}: {}.", path, std::generic_category().message(errno));
        m_path = path;
        registry.paths.insert(m_path);
    }

    ~TemporaryDirectory()
    {
        Registry& registry = getRegistry();
        const std::scoped_lock lock(registry.mutex);
        std::error_code ignoredError;
        std::filesystem::remove_all(m_path, ignoredError);
        registry.paths.erase(m_path);
    }

    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

    const std::filesystem::path& getPath() const { return m_path; }

    /// Deletes the directory of every instance, before an exit that skips destructors. Any later constructor,
    /// destructor or call of this function blocks forever. Not async-signal-safe.
    static void removeAllBeforeExit()
    {
        Registry& registry = getRegistry();
        registry.mutex.lock();
        std::error_code ignoredError;
        for (const std::filesystem::path& path : registry.paths)
            std::filesystem::remove_all(path, ignoredError);
    }

private:
    struct Registry
    {
        std::mutex mutex;
        std::set<std::filesystem::path> paths;
    };

    static Registry& getRegistry()
    {
        static Registry registry;
        return registry;
    }

    std::filesystem::path m_path;
};

} // namespace placelens
