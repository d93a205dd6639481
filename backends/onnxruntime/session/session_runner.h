#pragma once

#include "backends/onnxruntime/cost/op_timer.h"
#include "backends/onnxruntime/session/baselines.h"
#include "backends/runtime/plan_runner.h"

namespace placelens::ort {

inline constexpr auto kRuntimeName = "onnxruntime";

/// Returns the PlanRunner that runs `graph` in the sessions of `timer`'s context, interleaved with `baselines`.
std::unique_ptr<PlanRunner> makeSessionRunner(std::shared_ptr<const Graph> graph, std::shared_ptr<OpTimer> timer,
                                              std::shared_ptr<Baselines> baselines);

} // namespace placelens::ort
