#include "core/fusion/operand_groups.h"

#include <gmock/gmock.h>

namespace placelens {
namespace {

using testing::ElementsAre;
using testing::SizeIs;
using Order = std::vector<ValueId>;

std::vector<Order> listOperandOrders(const std::string& domain, const std::string& opType, const Order& inputs,
                                     int opset = 20)
{
    return getOperandOrders({.opType = opType, .domain = domain, .opset = opset, .inputs = inputs});
}

TEST(OperandGroupsTest, UnlistedOpsHaveOneOperandOrder)
{
    for (const char* opType : {"Sub", "Div", "Pow", "MatMul", "Concat", "Max", "Unheard"})
        EXPECT_THAT(listOperandOrders("", opType, {0, 1}), ElementsAre(Order{0, 1})) << opType;
    EXPECT_THAT(listOperandOrders("custom", "Add", {0, 1}), SizeIs(1));
}

TEST(OperandGroupsTest, AddIsCommutativeOnlyWithMultidirectionalBroadcasting)
{
    EXPECT_THAT(listOperandOrders("", "Add", {0, 1}, 7), ElementsAre(Order{0, 1}, Order{1, 0}));
    EXPECT_THAT(listOperandOrders("", "Add", {0, 1}, 6), SizeIs(1));
}

TEST(OperandGroupsTest, ShiftOperandKeepsItsIndex)
{
    EXPECT_THAT(listOperandOrders("placelens", "ShiftedMul", {0, 1, 2}), ElementsAre(Order{0, 1, 2}, Order{1, 0, 2}));
    EXPECT_FALSE(
        findSecondOperand({.opType = "ShiftedMul", .domain = "placelens", .opset = 1, .inputs = {0, 1, 2}}, 2));
}

TEST(OperandGroupsTest, SwapsQuantizedOperandWithScaleAndZeroPoint)
{
    EXPECT_EQ(listOperandOrders("com.microsoft", "QLinearMul", {0, 1, 2, 3, 4, 5, 6, 7}).back(),
              (Order{3, 4, 5, 0, 1, 2, 6, 7}));
    EXPECT_EQ(listOperandOrders("com.microsoft", "MulInteger", {0, 1, 2}).back(), (Order{2, kNoValue, 0, 1}));
}

} // namespace
} // namespace placelens
