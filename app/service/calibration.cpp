#include "app/service/calibration.h"

#include "app/service/catalog.h"
#include "app/service/provider_registry.h"
#include "backends/runtime/calibrator.h"
#include "core/base/log.h"

#include <fmt/ranges.h>

namespace placelens {

void loadCalibrations(const Target& target, const Request& request, const QuickCalibrator& calibrator,
                      const ProgressCallback& progress)
{
    std::function<void()> runExternalCalibration;
    if (calibrator)
        runExternalCalibration = [&] { calibrator(request, progress); };
    for (Calibrator* deviceCalibrator : target.getCalibrators())
        deviceCalibrator->load(progress, runExternalCalibration);
}

void runQuickCalibrations(const Request& request, const ProgressCallback& progress)
{
    loadCalibrations(*loadInitializedTarget(request), request, {}, progress);
}

std::string calibrateLocalMachine(const Request& request, const ProgressCallback& progress)
{
    Target target = loadTarget(request.target, request.providerOptions);
    if (!target.isLocal()) {
        logInfo("The target {} is not this machine, so the target cpu is calibrated", target.getName());
        target = loadTarget("cpu", removeTargetSpecificOptions(request.providerOptions));
    }
    target.initialize();

    std::vector<std::string> summaryLines = target.getNotices();
    for (const Calibrator* calibrator : target.getCalibrators())
        summaryLines.push_back(calibrator->recalibrate(progress));
    return fmt::to_string(fmt::join(summaryLines, "\n"));
}

} // namespace placelens
