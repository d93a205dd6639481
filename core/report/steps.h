#pragma once

#include "core/report/report.h"

namespace placelens {

/// A fused op or a transfer of a report.
struct ReportStep
{
    const OpRow* op = nullptr;
    const TransferRow* transfer = nullptr;

    std::size_t getStepIndex() const { return op ? op->stepIndex.value_or(0) : transfer->stepIndex; }
    const std::optional<Estimate>& getEstimate() const { return op ? op->estimate : transfer->estimate; }
    const std::optional<Timing>& getTiming() const { return op ? op->time : transfer->time; }
};

/// Returns the steps of `report` in execution order.
std::vector<ReportStep> listReportSteps(const Report& report);

} // namespace placelens
