#pragma once

#include "backends/runtime/calibration_store.h"
#include "core/base/progress.h"

#include <functional>

namespace placelens {

enum class CalibrationEffort : std::uint8_t {
    Quick, // 1 to 2 seconds.
    Full,  // At most 90 seconds.
};

/// Loads, measures and stores the calibration of one local device.
class Calibrator
{
public:
    using Benchmark = std::function<Calibration(CalibrationEffort, const ProgressCallback&)>;

    /// `description` must identify everything that the results of `runBenchmark` depend on.
    Calibrator(const std::string& description, Benchmark runBenchmark);

    /// Loads the stored calibration. If there is none, runs and stores a quick calibration through
    /// `calibrateExternally`, or in this process if the callback is empty or stores nothing. Later calls do nothing.
    void load(const ProgressCallback& progress, const std::function<void()>& calibrateExternally = {});

    /// Runs and stores a full calibration. Returns a summary for the user.
    std::string recalibrate(const ProgressCallback& progress) const;

    /// Requires load().
    const Calibration& getCalibration() const { return m_calibration.value(); }

    /// Identifies the loaded calibration by its samples: "quick-" or "full-", and a digest.
    std::string computeId() const;

    /// Messages about stored files that load() could not read or write.
    const std::vector<std::string>& getNotices() const { return m_notices; }

private:
    CalibrationStore m_store;
    Benchmark m_runBenchmark;
    std::optional<Calibration> m_calibration;
    std::vector<std::string> m_notices;
};

} // namespace placelens
