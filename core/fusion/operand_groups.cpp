#include "core/fusion/operand_groups.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace placelens {
namespace {

/// An op whose first `groupSize` inputs can be swapped with the next `groupSize`. Later inputs keep their indices.
struct CommutativeOp
{
    std::string_view domain;
    std::string_view opType;
    std::size_t groupSize = 1;
    int sinceOpset = 1;
};

// Before opset 7, broadcasting was unidirectional. Max and Min are excluded because the sign of a zero depends on the
// operand order, and QLinearAdd because its rounding does.
constexpr auto kCommutativeOps = std::to_array<CommutativeOp>({
    {"", "Add", 1, 7},
    {"", "And", 1, 7},
    {"", "BitwiseAnd"},
    {"", "BitwiseOr"},
    {"", "BitwiseXor"},
    {"", "Equal", 1, 7},
    {"", "Mul", 1, 7},
    {"", "Or", 1, 7},
    {"", "Sum"},
    {"", "Xor", 1, 7},
    {"com.microsoft", "MulInteger", 2},
    {"com.microsoft", "QLinearMul", 3},
    {"placelens", "ShiftedMul"},
});

} // namespace

std::vector<std::vector<ValueId>> getOperandOrders(const Node& node)
{
    const auto* commutativeOp = std::ranges::find_if(kCommutativeOps, [&](const CommutativeOp& row) {
        return row.opType == node.opType && row.domain == node.domain && row.sinceOpset <= node.opset;
    });
    if (commutativeOp == kCommutativeOps.end() || node.inputs.size() <= commutativeOp->groupSize)
        return {node.inputs};

    // An omitted zero point keeps its slot in its group.
    std::vector<ValueId> swappedInputs = node.inputs;
    swappedInputs.resize(std::max(swappedInputs.size(), 2 * commutativeOp->groupSize), kNoValue);
    for (std::size_t i = 0; i < commutativeOp->groupSize; ++i)
        std::swap(swappedInputs[i], swappedInputs[commutativeOp->groupSize + i]);
    return {node.inputs, swappedInputs};
}

std::optional<ValueId> findSecondOperand(const Node& node, ValueId firstOperand)
{
    for (const std::vector<ValueId>& order : getOperandOrders(node)) {
        if (order.size() >= 2 && order[0] == firstOperand)
            return order[1];
    }
    return std::nullopt;
}

} // namespace placelens
