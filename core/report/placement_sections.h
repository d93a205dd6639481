#pragma once

#include "core/base/json_fwd.h"
#include "core/report/report.h"

// The sections of a placement file that follow the request. A reader checks each op index against `opCount`.

namespace placelens {

class JsonWriter;

/// Adds the results that describe the whole plan to `json`, which holds `report.request`.
void writePlacementHeader(const Report& report, Json& json);
/// Requires that `report.request` has been read from `json`.
void readPlacementHeader(const Json& json, std::size_t opCount, Report& report);

/// Writes the total, the findings, the ops and the transfers as members of the object that `writer` has open.
void writePlacementRows(const Report& report, JsonWriter& writer);
/// Requires that the header has been read from `json`.
void readPlacementRows(const Json& json, std::size_t opCount, Report& report);

} // namespace placelens
