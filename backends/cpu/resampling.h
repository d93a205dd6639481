#pragma once

#include "backends/cpu/kernel_factory.h"

#include <functional>

namespace placelens::cpu {

struct Tap
{
    std::int64_t index = 0;
    float weight = 1;
};

/// Returns the input indices and weights whose weighted sum is the output at `index` along `axis`.
using TapFunction = std::function<std::vector<Tap>(std::size_t axis, std::int64_t index)>;

/// Builds a separable float32 resampling kernel, as for Pad and Resize. An output with no taps is set to `fillValue`.
Kernel makeResampling(const KernelContext& context, const Node& node, const TapFunction& computeTaps,
                      float fillValue = 0);

} // namespace placelens::cpu
