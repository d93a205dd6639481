#pragma once

#include "app/service/request_costs.h"
#include "core/placement/plan.h"
#include "core/report/report.h"

// A decoder processes the prompt in one run (prefill), and then generates one token per run (decode). A request's
// dimensions select one phase, and the report also estimates the other.

namespace placelens {

/// Estimates the decode phase that follows the prefill in `requestCosts`, or the prefill that precedes its decode.
/// Returns null if the model is not a decoder, or does not support that phase's shapes.
std::unique_ptr<const RequestCosts> estimateOtherPhaseCosts(Request request, const RequestCosts& requestCosts,
                                                            ModelCache& modelCache, const ProgressCallback& progress);

std::vector<Phase> describePhases(const Request& request, const RequestCosts& requestCosts, const Plan& plan,
                                  const RequestCosts* otherPhaseCosts);

} // namespace placelens
