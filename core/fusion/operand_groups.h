#pragma once

#include "core/model/graph.h"

#include <optional>
#include <vector>

namespace placelens {

/// Returns the equivalent input orders of `node`, starting with `node.inputs`. Operands are swapped only as whole
/// groups: a quantized operand moves with its scale and zero point, and the shift of a ShiftedMul never moves. An op
/// that is not listed as commutative has one order.
std::vector<std::vector<ValueId>> getOperandOrders(const Node& node);

/// Returns the second input of `node` in the order from getOperandOrders that starts with `firstOperand`, if any.
std::optional<ValueId> findSecondOperand(const Node& node, ValueId firstOperand);

} // namespace placelens
