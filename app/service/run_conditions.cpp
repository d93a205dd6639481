#include "app/service/run_conditions.h"

#include "backends/runtime/calibrator.h"
#include "backends/runtime/interleaved_timing.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/report/conditions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace placelens {
namespace {

/// Ignores whitespace, key order, and the descriptive keys "name", "description" and "credit".
std::string computeTargetFileDigest(const std::filesystem::path& path)
{
    nlohmann::json definition = readJsonFile(path);
    for (const char* key : {"name", "description", "credit"})
        definition.erase(key);
    return computeDigest(definition.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

} // namespace

Conditions collectEstimateConditions(const Target& target)
{
    Conditions conditions{{condition::kCostModel, kCostModelVersion}};
    if (!target.isLocal())
        conditions[condition::kTargetDigest] = computeTargetFileDigest(target.getDefinition().file);
    if (const std::vector<Calibrator*> calibrators = target.getCalibrators(); !calibrators.empty())
        conditions[condition::kCalibration] =
            fmt::to_string(fmt::join(calibrators | std::views::transform(&Calibrator::computeId), "+"));
    for (const Target::Provider& provider : target.getProviders())
        provider.instance->recordConditions(conditions);
    return conditions;
}

bool isContended(const Target& target)
{
    return std::ranges::any_of(target.getProviders(), &ExecutionProvider::isContended, &Target::Provider::instance);
}

void recordLocalRun(Report& report, const Target& target, const PlanRunner& runner, bool isDisturbed)
{
    const auto hardwareDescriptions =
        target.getProviders() |
        std::views::transform([](const Target::Provider& provider) { return provider.instance->describeHardware(); });
    report.conditions[condition::kRuntime] = runner.getRuntimeName();
    report.conditions[condition::kMachine] = fmt::to_string(fmt::join(hardwareDescriptions, " with "));
    report.conditions.try_emplace(condition::kRuntimeVersion, PLACELENS_VERSION);
    const bool hasDisturbedSamples = std::ranges::contains(report.assumptions, kDisturbedRunNotice);
    report.isDisturbed = isDisturbed || hasDisturbedSamples;
    if (isDisturbed && !hasDisturbedSamples)
        report.assumptions.emplace_back(kDisturbedRunNotice);
}

} // namespace placelens
