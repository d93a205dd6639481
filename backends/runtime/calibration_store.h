#pragma once

#include "core/cost/calibration.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace placelens {

/// The stored calibrations of the local machine for one set of options. Quick and full calibrations use separate files,
/// so a process that stores a quick calibration cannot overwrite a full one.
class CalibrationStore
{
public:
    /// `description` must identify everything that the calibration depends on.
    explicit CalibrationStore(const std::string& description);

    /// Loads the full calibration, or else the quick one. A corrupt file is renamed and reported in `messages`.
    std::optional<Calibration> load(std::vector<std::string>& messages) const;

    /// Returns the path of the written file.
    std::filesystem::path save(const Calibration& calibration) const;

    const std::string& getMachineDescription() const { return m_machineDescription; }

private:
    std::filesystem::path getFilePath(bool isQuick) const;

    std::string m_machineDescription;
};

} // namespace placelens
