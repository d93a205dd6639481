#include "core/profile/timing.h"
#include "core/base/error.h"

#include <algorithm>
#include <cmath>

namespace placelens {

Timing summarizeSamples(std::vector<Microseconds> samples)
{
    // Only a corrupt file contains a longer time, and sums of such times could overflow.
    constexpr Microseconds kMaxSampleTime = std::chrono::years(1);
    for (const Microseconds sample : samples) {
        if (std::chrono::abs(sample) > kMaxSampleTime)
            throw Error("the profile has a time of {:g} µs, which is over a year.", sample.count());
    }
    std::vector<Microseconds> sortedSamples = samples;
    std::ranges::sort(sortedSamples);
    const auto computeQuantile = [&](double fraction) {
        const double fractionalIndex = fraction * static_cast<double>(sortedSamples.size() - 1);
        const Microseconds lowerSample = sortedSamples.at(static_cast<std::size_t>(std::floor(fractionalIndex)));
        const Microseconds upperSample = sortedSamples.at(static_cast<std::size_t>(std::ceil(fractionalIndex)));
        return lowerSample + (upperSample - lowerSample) * (fractionalIndex - std::floor(fractionalIndex));
    };
    return {computeQuantile(0.5), computeQuantile(0.75) - computeQuantile(0.25), std::move(samples)};
}

} // namespace placelens
