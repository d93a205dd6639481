#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Evaluates a dimension name that is an expression, such as "past + seq" or "2*(s0//4) - 1". Returns nullopt unless
/// `text` is a valid expression that references at least one dimension, and only dimensions in `dims`.
std::optional<std::int64_t> evaluateDimExpression(std::string_view text, const DimBindings& dims);

} // namespace placelens
