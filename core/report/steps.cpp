#include "core/report/steps.h"

#include <algorithm>

namespace placelens {

std::vector<ReportStep> listReportSteps(const Report& report)
{
    std::vector<ReportStep> steps;
    steps.reserve(report.transfers.size() + report.ops.size());
    for (const TransferRow& row : report.transfers)
        steps.push_back({.transfer = &row});
    for (const OpRow& row : report.ops) {
        if (row.isAnchor())
            steps.push_back({.op = &row});
    }
    std::ranges::stable_sort(steps, {}, &ReportStep::getStepIndex);
    return steps;
}

} // namespace placelens
