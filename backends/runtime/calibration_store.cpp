#include "backends/runtime/calibration_store.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/store_file.h"
#include "core/base/text.h"
#include "core/cost/calibration_file.h"

#include <cctype>
#include <fmt/ranges.h>

namespace placelens {

CalibrationStore::CalibrationStore(const std::string& description)
    : m_machineDescription(fmt::format("{}, PlaceLens {}", description, PLACELENS_VERSION))
{}

std::filesystem::path CalibrationStore::getFilePath(bool isQuick) const
{
    std::string name;
    for (const unsigned char c : m_machineDescription) {
        if (std::isalnum(c) != 0 || c == '.')
            name += static_cast<char>(std::tolower(c));
        else if (!name.empty() && !name.ends_with('-'))
            name += '-';
    }
    return getUserDataDirectory() / "calibrations" / (name + (isQuick ? "-quick.json" : ".json"));
}

std::optional<Calibration> CalibrationStore::load(std::vector<std::string>& messages) const
{
    std::optional<Calibration> storedCalibration;
    const auto readStoredFile = [&](const std::filesystem::path& path) { storedCalibration = readCalibration(path); };
    StoreFile(getFilePath(false)).read(readStoredFile, "calibration", messages);
    if (!storedCalibration)
        StoreFile(getFilePath(true)).read(readStoredFile, "calibration", messages);
    return storedCalibration;
}

std::filesystem::path CalibrationStore::save(const Calibration& calibration) const
{
    StoreFile file(getFilePath(calibration.isRough));
    std::vector<std::string> ignoredMessages;
    file.read(readCalibration, "calibration", ignoredMessages);
    file.write([&](const std::filesystem::path& path) { writeCalibration(path, calibration, m_machineDescription); });
    return getFilePath(calibration.isRough);
}

} // namespace placelens
