#pragma once

#include <nlohmann/json_fwd.hpp>

namespace placelens {

using Json = nlohmann::ordered_json;

} // namespace placelens
