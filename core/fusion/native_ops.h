#pragma once

#include "core/model/graph.h"
#include "core/model/rejection.h"

#include <optional>
#include <string_view>

namespace placelens {

/// The opset range and the attributes that a kernel implements. Check the op's ONNX spec before extending either.
struct OpConstraints
{
    int firstOpset = 1;
    int lastOpset = 1;
    std::string_view attributes; // Separated by spaces. `name=value` supports only that value.
};

/// Checks `node` against `constraints`, which come from the registration of a kernel that only one provider has.
/// If `constraints` is empty, uses kSharedOps, which lists the ops that a fusion or several providers implement.
/// Returns the reason for falling back to ONNX Runtime, if any. A kernel may still reject `node` for its types or
/// shapes.
std::optional<Rejection> checkNativeSupport(const Node& node, const std::optional<OpConstraints>& constraints = {});

} // namespace placelens
