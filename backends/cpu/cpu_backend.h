#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/runtime/host_backend.h"

namespace placelens::cpu {

std::unique_ptr<HostBackend> makeCpuBackend(std::shared_ptr<const Graph> graph, const CpuOptions& options);

} // namespace placelens::cpu
