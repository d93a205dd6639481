#pragma once

#include "core/base/json_archive.h"
#include "core/base/log.h"

#include <filesystem>
#include <functional>
#include <map>

namespace placelens::ort {

/// Caches measurements in memory and in the user's cache directory. Each has its own file, so that processes can share
/// the store, and an interrupted process loses only the measurement in progress.
class MeasurementStore
{
public:
    /// `identity` must describe the machine, the runtime and its settings.
    explicit MeasurementStore(const std::string& identity);

    /// Returns the measurement for `key`, and calls `measure` unless one is stored. `Record` has a member template
    /// mapFields(archive, record). If its isTransient() is true, as after a failure or a disturbance, it expires.
    template <typename Record>
    Record getOrMeasure(const std::string& key, const std::function<Record()>& measure)
    {
        const std::filesystem::path path = getEntryPath(key);
        Record record;
        try {
            JsonInputArchive archive(readEntry(path));
            Record::mapFields(archive, record);
            if (!record.isTransient() || !hasExpired(path))
                return record;
        } catch (const Error& error) {
            logDebug("No stored measurement: {}", error.what());
        }
        record = measure();
        Json json;
        JsonTreeArchive archive(json);
        Record::mapFields(archive, std::as_const(record));
        writeEntry(path, std::move(json));
        return record;
    }

    /// Deletes all measurements, and returns their number.
    std::size_t clear();

private:
    static bool hasExpired(const std::filesystem::path& path);
    std::filesystem::path getEntryPath(const std::string& key) const;
    const Json& readEntry(const std::filesystem::path& path);
    void writeEntry(const std::filesystem::path& path, Json json);

    std::filesystem::path m_directory;
    std::map<std::filesystem::path, Json> m_entries;
};

} // namespace placelens::ort
