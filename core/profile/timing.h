#pragma once

#include "core/base/time.h"

#include <vector>

namespace placelens {

/// Statistics of repeated time measurements, excluding warm-up runs.
struct Timing
{
    Microseconds median{};
    Microseconds interquartileRange{};
    std::vector<Microseconds> samples;
};

/// `samples` must not be empty.
Timing summarizeSamples(std::vector<Microseconds> samples);

} // namespace placelens
