#pragma once

#include "core/base/json.h"
#include "core/report/request.h"

// Serializes the user settings in a placement file. The GUI uses the same format to send jobs to its worker.

namespace placelens {

/// Paths are made relative to `baseDirectory`, or absolute if `baseDirectory` is empty.
Json requestToJson(const Request& request, const std::filesystem::path& baseDirectory);
Request requestFromJson(const Json& json, const std::filesystem::path& baseDirectory);

} // namespace placelens
