#pragma once

#include <chrono>

namespace placelens {

using Microseconds = std::chrono::duration<double, std::micro>;

} // namespace placelens
