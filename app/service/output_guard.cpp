#include "app/service/output_guard.h"

#include "app/service/placement_file.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/model/model.h"
#include "core/report/conditions.h"
#include "core/report/measurements.h"

namespace placelens {

std::vector<std::filesystem::path> listInputFiles(const Request& request, const Model& model)
{
    std::vector<std::filesystem::path> files = model.listFiles();
    if (isTargetPath(request.target))
        files.emplace_back(request.target);
    files.push_back(request.run.inputPath);
    std::error_code errorCode;
    for (const auto& entry : std::filesystem::directory_iterator(request.run.inputPath, errorCode)) {
        if (entry.path().extension() == ".pb" || entry.path().extension() == ".npy" ||
            entry.path().extension() == ".npz")
            files.push_back(entry.path());
    }
    return files;
}

void checkTimesPreserved(const std::filesystem::path& outputPath, const Report& report,
                         const std::filesystem::path& sourcePath)
{
    // Most placement files have no times, and a substring search is much faster than parsing.
    const std::string text = wouldReplaceContent(outputPath) ? readTextFile(outputPath) : "";
    if (!text.contains(R"("samples_us")") && !text.contains(R"("planned_from")"))
        return;
    Report savedReport;
    try {
        savedReport = parsePlacement(text);
    } catch (const Error& error) {
        throw Error("{} may hold measured times, so it is not overwritten. Choose another path, or delete the file. "
                    "It cannot be read: {}",
                    outputPath.string(), error.what());
    }
    // An emulated run may overwrite the times of an earlier local run, unless `outputPath` is `sourcePath`.
    std::error_code errorCode;
    if (report.timeKind == TimeKind::Emulated && findCondition(savedReport, condition::kRuntime) == kNativeRuntime &&
        !std::filesystem::equivalent(outputPath, sourcePath, errorCode))
        savedReport.timeKind = TimeKind::None;
    if (const auto discardedTimes = findDiscardedTimes(savedReport, report))
        throw Error("{} holds {}, and this result does not. Choose another path, or delete the file.",
                    outputPath.string(), *discardedTimes);
}

} // namespace placelens
