#pragma once

#include "core/placement/opportunities.h"
#include "core/report/report.h"

namespace placelens {

/// Returns the JSON name of `kind`, for example "overflow" or "missed-opportunity".
std::string_view toString(Finding::Kind kind);
Finding::Kind parseFindingKind(std::string_view name);

void addOpportunities(Report& report, std::vector<Opportunity> opportunities);

/// Recomputes the findings that derive from the rows of `report`: all kinds except MissedOpportunity.
void updateFindings(Report& report);

} // namespace placelens
