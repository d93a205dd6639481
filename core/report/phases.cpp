#include "core/report/phases.h"

#include "core/base/text.h"

#include <fmt/ranges.h>

namespace placelens {

std::string_view toString(const Phase& phase)
{
    return phase.step.newTokenCount > 1 ? "prefill" : "decode";
}

double computeTokensPerSecond(const Phase& phase, Microseconds time)
{
    return static_cast<double>(phase.step.batchSize) * static_cast<double>(phase.step.newTokenCount) /
           std::chrono::duration<double>(time).count();
}

std::optional<Microseconds> findMeasuredTime(const Report& report, const Phase& phase)
{
    if (!phase.isCurrentPlan || report.timeKind != TimeKind::Measured || !report.total.time)
        return std::nullopt;
    return report.total.time->median;
}

std::string describePhase(const Report& report, const Phase& phase)
{
    std::vector<std::string> parts;
    for (const auto& [time, kind] :
         {std::pair(phase.estimatedTime, "estimated"), {findMeasuredTime(report, phase), "measured"}}) {
        if (!time)
            continue;
        const double tokensPerSecond = computeTokensPerSecond(phase, *time);
        parts.push_back(fmt::format("{} {} ({:.{}f} tokens/s)", kind, formatTime(*time), tokensPerSecond,
                                    tokensPerSecond < 100 ? 1 : 0));
    }
    if (parts.empty())
        parts.emplace_back("no estimate, because some ops have no cost model");
    const auto [batchSize, newTokenCount, cachedTokenCount] = phase.step;
    return fmt::format("{}{}{}: {}", batchSize == 1 ? "" : fmt::format("{} × ", batchSize),
                       formatCount(static_cast<std::size_t>(newTokenCount), "token"),
                       cachedTokenCount == 0 ? "" : fmt::format(" after {}", cachedTokenCount), fmt::join(parts, ", "));
}

} // namespace placelens
