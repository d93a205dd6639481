#include "backends/cpu/cpu_plan.h"
#include "backends/runtime/executor.h"
#include "core/fusion/operand_groups.h"
#include "tests/support/errors.h"
#include "tests/support/executors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

#include <limits>

namespace placelens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor makeShiftTensor(int bits)
{
    return Tensor::fromVector(DataType::Int8, {1}, std::vector{static_cast<std::int8_t>(bits)});
}

std::vector<std::int64_t> computeIntegerOutput(std::string_view text, const std::vector<Tensor>& inputs)
{
    const auto graph = makeGraph(text);
    return makeExecutor(graph, {}).computeOutputs(cpu::CpuPlan(*graph).plan, inputs).front().toIntegers();
}

/// `a` and `b` are constants and `shift` is a runtime input. A rewrite that moves constants last breaks this case.
std::int64_t computeShiftedMul(std::string_view type, std::int64_t a, std::int64_t b, int shift)
{
    return computeIntegerOutput(fmt::format("g (int8[1] s) => (y) <{0}[1] a = {{{1}}}, {0}[1] b = {{{2}}}> "
                                            "{{ y = placelens.ShiftedMul(a, b, s) }}",
                                            type, a, b),
                                {makeShiftTensor(shift)})
        .front();
}

constexpr std::int64_t kInt32Max = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kInt32Min = std::numeric_limits<std::int32_t>::min();

TEST(ShiftedMulTest, UpcastsWrapsAndRoundsAsTosaSpecifies)
{
    EXPECT_EQ(computeShiftedMul("int8", -128, -128, 0), 16384);
    EXPECT_EQ(computeShiftedMul("int16", -32768, -32768, 0), 1073741824);
    EXPECT_EQ(computeShiftedMul("int32", kInt32Max, 2, 0), -2);
    EXPECT_EQ(computeShiftedMul("int32", 5, 1, 1), 3);
    EXPECT_EQ(computeShiftedMul("int32", -5, 1, 1), -2);
    EXPECT_EQ(computeShiftedMul("int32", 1000, -777, 8), -3035);
    EXPECT_EQ(computeShiftedMul("int32", kInt32Max, kInt32Max, 31), 2147483646);
    EXPECT_EQ(computeShiftedMul("int32", kInt32Min, kInt32Min, 63), 1);
}

TEST(ShiftedMulTest, RejectsInputsWithUnpredictableTosaResult)
{
    EXPECT_THAT(captureErrorMessage([] { computeShiftedMul("int16", 100, 3, 1); }), HasSubstr("only int32"));
    EXPECT_THAT(captureErrorMessage([] { computeShiftedMul("int32", kInt32Min, kInt32Min, 31); }),
                HasSubstr("does not fit"));
    EXPECT_THAT(captureErrorMessage([] { computeShiftedMul("int32", 1, 1, 64); }), HasSubstr("from 0 to 63"));
    EXPECT_THAT(captureErrorMessage([] { computeShiftedMul("int32", 1, 1, -1); }), HasSubstr("from 0 to 63"));
    EXPECT_THAT(captureErrorMessage([] {
                    makeGraph("g (int8[2,2] a, int8[2] b, int8[1] s) => (y) { y = placelens.ShiftedMul(a, b, s) }");
                }),
                HasSubstr("same rank"));
}

TEST(ShiftedMulTest, ResultIsIndependentOfWhichOperandsAreConstant)
{
    const std::vector<std::string> declarations = {"int32[2,1] a", "int32[1,2] b", "int8[1] s"};
    const std::vector<std::string> literals = {"{1000, -1000}", "{3, 512}", "{8}"};
    const std::vector tensors = {Tensor::fromVector<std::int32_t>(DataType::Int32, {2, 1}, {1000, -1000}),
                                 Tensor::fromVector<std::int32_t>(DataType::Int32, {1, 2}, {3, 512}),
                                 makeShiftTensor(8)};
    for (unsigned constantMask = 0; constantMask < 8; ++constantMask) {
        std::string inputs = "int8[1] unused";
        std::string weights = "int8[1] none = {0}";
        std::vector runtimeInputs = {makeShiftTensor(0)};
        for (unsigned operand = 0; operand < 3; ++operand) {
            if ((constantMask >> operand & 1U) != 0) {
                weights += ", " + declarations[operand] + " = " + literals[operand];
            } else {
                inputs += ", " + declarations[operand];
                runtimeInputs.push_back(tensors[operand]);
            }
        }
        const auto text = fmt::format("g ({}) => (y) <{}> {{ y = placelens.ShiftedMul(a, b, s) }}", inputs, weights);
        EXPECT_THAT(computeIntegerOutput(text, runtimeInputs), ElementsAre(12, 2000, -12, -2000)) << text;
    }
}

TEST(ShiftedMulTest, RunsOnGeneratedInputs)
{
    const auto graph = makeGraph("g (int8[9] a, int8[9] b, int8[1] s) => (y) { y = placelens.ShiftedMul(a, b, s) }");
    EXPECT_NO_THROW(makeExecutor(graph, {}).profilePlan(cpu::CpuPlan(*graph).plan, {.repeatCount = 1}, ignoreProgress));
}

TEST(ShiftedMulTest, CommutesFactorsButNotShift)
{
    const auto graph = makeGraph("g (int8[1] a, int8[1] b, int8[1] s) => (y) { y = placelens.ShiftedMul(a, b, s) }");
    const auto& inputs = graph->inputs;
    EXPECT_THAT(getOperandOrders(graph->nodes[0]), ElementsAre(inputs, std::vector{inputs[1], inputs[0], inputs[2]}));
    EXPECT_FALSE(findSecondOperand(graph->nodes[0], inputs[2]));
}

} // namespace
} // namespace placelens::test
