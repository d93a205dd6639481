#include "backends/opencl/tuning/tuning_store.h"

#include "backends/opencl/programs.h"
#include "backends/opencl/tuning/tuned_tiles_file.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/store_file.h"
#include "core/base/text.h"

namespace placelens::opencl {
namespace {

/// The newest rows that were tuned on this device and driver under other versions of the kernels.
std::vector<TunedRow> findPreviousVersionRows()
{
    const std::string& identity = getDeviceIdentity();
    const std::string prefix = identity.substr(0, identity.rfind(' ') + 1); // Without the kernel digest.
    std::vector<TunedRow> rows;
    auto newestWriteTime = std::filesystem::file_time_type::min();
    std::error_code errorCode;
    for (const auto& entry : std::filesystem::directory_iterator(getTunedRowsPath().parent_path(), errorCode)) {
        if (entry.path().extension() != ".json" || entry.last_write_time(errorCode) < newestWriteTime)
            continue;
        try {
            if (getRequired<std::string>(readJsonFile(entry.path()), "device").starts_with(prefix)) {
                rows = readTunedRows(entry.path());
                newestWriteTime = entry.last_write_time(errorCode);
            }
        } catch (const Error&) {
            continue; // The version that wrote the file reports the corruption.
        }
    }
    return rows;
}

std::vector<TunedRow> readStoredRows(StoreFile& file, std::vector<std::string>& messages)
{
    if (std::error_code errorCode; !std::filesystem::exists(getTunedRowsPath(), errorCode))
        return findPreviousVersionRows();
    std::vector<TunedRow> rows;
    file.read([&](const std::filesystem::path& path) { rows = readTunedRows(path); }, "tuning", messages);
    return rows;
}

} // namespace

std::filesystem::path getTunedRowsPath()
{
    return getUserDataDirectory() / "tuning" / (computeDigest(getDeviceIdentity()) + ".json");
}

std::vector<TunedRow> loadTunedRows(std::vector<std::string>& messages)
{
    StoreFile file(getTunedRowsPath());
    return readStoredRows(file, messages);
}

void storeTunedRow(const TunedRow& row)
{
    StoreFile file(getTunedRowsPath());
    std::vector<std::string> ignoredMessages;
    std::vector<TunedRow> rows = readStoredRows(file, ignoredMessages);
    GemmShape storedShape = row.shape;
    storedShape.imageRowCount = 0;
    std::erase_if(rows, [&](const TunedRow& storedRow) { return storedRow.shape == storedShape; });
    rows.push_back(row);
    file.write([&](const std::filesystem::path& path) { writeTunedRows(path, rows, getDeviceIdentity()); });
}

} // namespace placelens::opencl
