#pragma once

#include "backends/runtime/backend.h"
#include "core/model/rejection.h"

namespace placelens::test {

/// Empty if the fake NPU has a kernel for `node`.
std::optional<Rejection> checkNpuSupport(const Graph& graph, const Node& node);

/// The backend of kNpu. See writeFakeTarget() for `resultOffset`.
std::unique_ptr<Backend> makeNpuBackend(std::shared_ptr<const Graph> graph, float resultOffset);

} // namespace placelens::test
