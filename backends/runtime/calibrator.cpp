#include "backends/runtime/calibrator.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <fmt/ranges.h>

namespace placelens {

Calibrator::Calibrator(const std::string& description, Benchmark runBenchmark)
    : m_store(description)
    , m_runBenchmark(std::move(runBenchmark))
{}

void Calibrator::load(const ProgressCallback& progress, const std::function<void()>& calibrateExternally)
{
    if (!m_calibration)
        m_calibration = m_store.load(m_notices);
    if (!m_calibration && calibrateExternally) {
        calibrateExternally();
        std::vector<std::string> repeatedNotices;
        m_calibration = m_store.load(repeatedNotices);
    }
    if (m_calibration) {
        logInfo("Loaded the {} calibration of {}: {} samples", m_calibration->isRough ? "quick" : "full",
                m_store.getMachineDescription(), m_calibration->samples.size());
        return;
    }

    const LogTimer timer;
    m_calibration = m_runBenchmark(CalibrationEffort::Quick, progress);
    logInfo("Ran the quick calibration of {} in {}: {} samples", m_store.getMachineDescription(),
            timer.formatElapsedTime(), m_calibration->samples.size());
    try {
        m_store.save(*m_calibration);
    } catch (const Error& error) {
        m_notices.push_back(
            fmt::format("The quick calibration is not stored, so it will be repeated: {}", error.what()));
        logWarning("{}", m_notices.back());
    }
}

std::string Calibrator::recalibrate(const ProgressCallback& progress) const
{
    const LogTimer timer;
    const Calibration calibration = m_runBenchmark(CalibrationEffort::Full, progress);
    logInfo("Ran the full calibration of {} in {}: {} samples", m_store.getMachineDescription(),
            timer.formatElapsedTime(), calibration.samples.size());
    std::vector<std::string> lines;
    m_store.load(lines); // Reports a corrupt file before save() replaces it.
    lines.push_back(fmt::format("Stored in {}.", m_store.save(calibration).string()));
    return fmt::format("Calibrated {}.\nTimed {} in {}.\n{}", m_store.getMachineDescription(),
                       formatCount(calibration.samples.size(), "synthetic kernel"), timer.formatElapsedTime(),
                       fmt::join(lines, "\n"));
}

std::string Calibrator::computeId() const
{
    const Calibration& calibration = getCalibration();
    std::vector<double> times;
    times.reserve(calibration.samples.size());
    for (const KernelSample& sample : calibration.samples)
        times.push_back(sample.time.count());
    return (calibration.isRough ? "quick-" : "full-") +
           computeDigest({reinterpret_cast<const char*>(times.data()), times.size() * sizeof(double)});
}

} // namespace placelens
