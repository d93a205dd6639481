#pragma once

#include <string>

namespace placelens {

/// The name, family and model of this machine's CPU.
std::string describeCpu();

} // namespace placelens
