#include "core/report/findings.h"

#include "core/base/error.h"
#include "core/base/names.h"
#include "core/base/text.h"
#include "core/report/partitions.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace placelens {
namespace {

constexpr std::array<std::string_view, 5> kFindingKindNames = {"overflow", "wrong-device", "missed-opportunity",
                                                               "estimate-miss", "costly-conversion"};
constexpr std::size_t kMaxFindingsPerKind = 5;
constexpr double kEstimateErrorTolerance = 0.1;

std::string describeRow(const OpRow& row)
{
    const std::string& opLabel = row.fusionPattern.empty() ? row.opType : row.fusionPattern;
    return row.name.empty() ? fmt::format("{} at index {}", opLabel, row.index)
                            : fmt::format("{} '{}'", opLabel, row.name);
}

template <typename Row, typename GetImpact>
std::vector<const Row*> selectTopRows(const std::vector<Row>& rows, const GetImpact& getImpact)
{
    std::vector<const Row*> rankedRows;
    for (const Row& row : rows) {
        if (getImpact(&row) > Microseconds::zero())
            rankedRows.push_back(&row);
    }
    std::ranges::stable_sort(rankedRows, std::greater(), getImpact);
    rankedRows.resize(std::min(rankedRows.size(), kMaxFindingsPerKind));
    return rankedRows;
}

void addOverflowFinding(Report& report)
{
    const OpRow* firstRow = nullptr;
    for (const OpRow& row : report.ops) {
        const bool hasOverflow = row.numerics && row.numerics->saturatedCount + row.numerics->nonFiniteCount > 0;
        if (hasOverflow && (!firstRow || row.stepIndex < firstRow->stepIndex))
            firstRow = &row;
    }
    if (!firstRow)
        return;
    const Numerics& numerics = *firstRow->numerics;
    const bool isSaturated = numerics.saturatedCount > 0;
    report.findings.push_back({Finding::Kind::Overflow,
                               fmt::format("{} is the first op {}: {}", describeRow(*firstRow),
                                           isSaturated ? "to saturate" : "to produce NINF or NaN",
                                           formatCount(static_cast<std::size_t>(isSaturated ? numerics.saturatedCount
                                                                                            : numerics.nonFiniteCount),
                                                       "value")),
                               "Run in f32.",
                               std::nullopt,
                               {firstRow->index}});
}

void addWrongDeviceFindings(Report& report)
{
    if (report.lacksDeviceInfo)
        report.findings.push_back({Finding::Kind::WrongDevice,
                                   "The plan has accelerator ops, but the profile has none",
                                   "Record a profile that shows the device of each op.",
                                   {},
                                   {}});
    for (const Device actualDevice : report.devices) {
        Finding finding{
            Finding::Kind::WrongDevice, "", "Check that the model was compiled with this plan's config.", {}, {}};
        for (const OpRow& row : report.ops) {
            if (row.actualDevice == actualDevice)
                finding.nodes.push_back(row.index);
        }
        if (finding.nodes.empty())
            continue;
        const OpRow& firstRow = report.ops[finding.nodes.front()];
        finding.summary =
            fmt::format("{} planned for the {} ran on the {}, first {}", formatCount(finding.nodes.size(), "op"),
                        toString(firstRow.device), toString(actualDevice), describeRow(firstRow));
        report.findings.push_back(std::move(finding));
    }
}

void addEstimateErrorFindings(Report& report)
{
    const auto computeError = [&](const OpRow* row) {
        const std::optional<Microseconds> estimatedTime = findComparableEstimate(report, *row);
        if (!estimatedTime)
            return Microseconds::zero();
        const Microseconds absoluteError = std::chrono::abs(*estimatedTime - row->time->median);
        return absoluteError > std::max(row->time->median * kEstimateErrorTolerance, row->time->interquartileRange)
                   ? absoluteError
                   : Microseconds::zero();
    };
    for (const OpRow* row : selectTopRows(report.ops, computeError)) {
        const std::vector<NodeId> members = listPartitionNodes(report, *row);
        const std::string partitionPrefix =
            members.empty() ? "" : fmt::format("The partition of {} from ", formatCount(members.size(), "op"));
        report.findings.push_back(
            {Finding::Kind::EstimateError,
             fmt::format("{}{} took {}, and was estimated at {}", partitionPrefix, describeRow(*row),
                         formatTime(row->time->median), formatTime(findComparableEstimate(report, *row).value())),
             "", computeError(row), members.empty() ? std::vector{row->index} : members});
    }
}

void addCostlyTransferFindings(Report& report)
{
    const auto getTransferCost = [&](const TransferRow* row) {
        if (row->time && report.timeKind == TimeKind::Measured)
            return row->time->median;
        return row->estimate ? row->estimate->time : Microseconds::zero();
    };
    for (const TransferRow* row : selectTopRows(report.transfers, getTransferCost)) {
        Finding finding{Finding::Kind::CostlyTransfer,
                        fmt::format("Transfer of '{}' to the {}", row->tensorName, toString(row->to)), "",
                        getTransferCost(row), row->consumers};
        if (row->producer)
            finding.nodes.insert(finding.nodes.begin(), *row->producer);
        report.findings.push_back(std::move(finding));
    }
}

} // namespace

std::string_view toString(Finding::Kind kind)
{
    return kFindingKindNames.at(std::to_underlying(kind));
}

Finding::Kind parseFindingKind(std::string_view name)
{
    if (const auto kind = findEnumByName<Finding::Kind>(kFindingKindNames, name))
        return *kind;
    throw Error("'{}' is not a finding kind; expected one of {}.", name, fmt::join(kFindingKindNames, ", "));
}

void addOpportunities(Report& report, std::vector<Opportunity> opportunities)
{
    for (Opportunity& opportunity : opportunities)
        report.findings.push_back({Finding::Kind::MissedOpportunity,
                                   fmt::format("{}: {}", opportunity.cause, formatCount(opportunity.opCount, "op")),
                                   std::move(opportunity.remedy), opportunity.potentialSaving,
                                   std::move(opportunity.nodes)});
}

void updateFindings(Report& report)
{
    std::erase_if(report.findings,
                  [](const Finding& finding) { return finding.kind != Finding::Kind::MissedOpportunity; });
    addOverflowFinding(report);
    addWrongDeviceFindings(report);
    if (report.timeKind == TimeKind::Measured)
        addEstimateErrorFindings(report);
    addCostlyTransferFindings(report);
    std::ranges::stable_sort(report.findings, {}, &Finding::kind);
}

} // namespace placelens
