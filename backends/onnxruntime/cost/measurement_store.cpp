#include "backends/onnxruntime/cost/measurement_store.h"

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace placelens::ort {
namespace {

/// Increment with any change to what a measurement means or how it is taken.
constexpr int kMeasurementMethodVersion = 1;

} // namespace

MeasurementStore::MeasurementStore(const std::string& identity)
    : m_directory(getUserCacheDirectory() / "runtime-costs" /
                  computeDigest(fmt::format("{}\n{}", kMeasurementMethodVersion, identity)))
{}

std::size_t MeasurementStore::clear()
{
    m_entries.clear();
    return std::max<std::uintmax_t>(std::filesystem::remove_all(m_directory), 1) - 1; // Excludes the directory itself.
}

bool MeasurementStore::hasExpired(const std::filesystem::path& path)
{
    // Until then, the processes that plan and run one model see the same costs.
    constexpr std::chrono::hours kTransientLifetime(1);
    std::error_code errorCode;
    const auto writeTime = std::filesystem::last_write_time(path, errorCode);
    return !errorCode && std::chrono::file_clock::now() - writeTime > kTransientLifetime;
}

std::filesystem::path MeasurementStore::getEntryPath(const std::string& key) const
{
    return m_directory / (computeDigest(key) + ".json");
}

const Json& MeasurementStore::readEntry(const std::filesystem::path& path)
{
    const auto it = m_entries.find(path);
    return it != m_entries.end() ? it->second : m_entries.emplace(path, readJsonFile(path)).first->second;
}

void MeasurementStore::writeEntry(const std::filesystem::path& path, Json json)
{
    const std::string text = dumpLosslessJson(m_entries[path] = std::move(json));
    try {
        std::filesystem::create_directories(m_directory);
        writeFileAtomically(path, text);
    } catch (const std::exception& error) {
        logWarning("A measurement is not stored, so it will be repeated: {}", describeException(error));
    }
}

} // namespace placelens::ort
