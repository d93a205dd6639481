#include "tests/backends/cpu/exact_results.h"

#include <gtest/gtest.h>

namespace placelens::test {
namespace {

struct DegenerateShapeCase
{
    std::string body;
    std::vector<Shape> inputShapes; // Every element of each input is 2.
    std::vector<double> expected;
};

void expectCaseOutputs(const std::vector<DegenerateShapeCase>& cases, std::string_view prefix = "")
{
    for (const auto& [body, shapes, expected] : cases) {
        std::vector<Tensor> inputs;
        inputs.reserve(shapes.size());
        for (const Shape& shape : shapes)
            inputs.push_back(fillTensor(shape, 2));
        expectOutput(std::string(prefix) + body, inputs, expected, {}, 17);
    }
}

TEST(EmptyTensorTest, EmptySumsReturnZeroPlusBias)
{
    // The Exp leaves nonzero values in memory that the result can reuse.
    expectCaseOutputs(
        {
            {"p = MatMul(a, x2) y = Neg(p)", {{64}, {3, 0}, {2, 0, 4}}, std::vector(24, 0.0)},
            {"p = MatMul(a, x2) y = Neg(p)", {{64}, {0}, {2, 0, 4}}, std::vector(8, 0.0)},
            {"p = MatMul(a, x2) s = Add(p, x3) y = Relu(s)",
             {{64}, {2, 1, 3, 0}, {5, 0, 4}, {4}},
             std::vector(120, 2.0)},
            {R"(p = Einsum<equation = "ij,jk->ik">(a, x2) y = Neg(p))", {{64}, {3, 0}, {0, 4}}, std::vector(12, 0.0)},
            {"p = Gemm(a, x2) y = Neg(p)", {{64}, {3, 0}, {0, 4}}, std::vector(12, 0.0)},
            {"p = Gemm<beta = 3.0>(a, x2, x3) y = Neg(p)", {{64}, {3, 0}, {0, 4}, {3, 1}}, std::vector(12, -6.0)},
            {"p = Conv(a, x2, x3) y = Neg(p)", {{64}, {1, 0, 4, 4}, {3, 0, 3, 3}, {3}}, std::vector(12, -2.0)},
        },
        "e = Exp(x) peak = ReduceMax<keepdims = 0>(e) a = Mul(x1, peak) ");
}

TEST(EmptyTensorTest, EmptyReductionsReturnIdentityElement)
{
    expectCaseOutputs({
        {"axes = Constant<value_ints = [-1]>() y = ReduceSum(x, axes)", {{2, 0}}, {0, 0}},
        {"y = ReduceProd<axes = [1]>(x)", {{2, 0}}, {1, 1}},
        {"y = ReduceMax<axes = [1]>(x)", {{2, 0}}, {-kInf, -kInf}},
        {"y = ReduceMin(x)", {{2, 0}}, {kInf}},
        {"y = ReduceMean<axes = [1]>(x)", {{2, 0}}, {kNan, kNan}},
        {"y = GlobalAveragePool(x)", {{1, 2, 0, 3}}, {kNan, kNan}},
    });
}

TEST(EmptyTensorTest, EmptyResultsRun)
{
    expectCaseOutputs({
        {"c = Conv(x, x1) y = Relu(c)", {{0, 2, 4, 4}, {3, 2, 3, 3}}, {}},
        {"y = Conv(x, x1)", {{1, 2, 4, 4}, {0, 2, 3, 3}}, {}},
        {"y = MaxPool<kernel_shape = [2,2]>(x)", {{1, 0, 4, 4}}, {}},
        {"y = LayerNormalization(x, x1)", {{3, 0}, {0}}, {}},
        {"y = Softmax(x)", {{3, 0}}, {}},
        {"r = Relu(x) y = Concat<axis = 0>(r, x1)", {{0}, {2}}, {2, 2}},
    });
}

TEST(ScalarTensorTest, RankZeroOperandsAndResultsRun)
{
    expectCaseOutputs({
        {"r = Relu(x) m = Mul(r, x) y = Sqrt(m)", {{}}, {2}},
        {"y = ReduceMean(x)", {{}}, {2}},
        {"p = MatMul(x, x) s = Div(p, x1) y = Relu(s)", {{3}, {}}, {6}},
        {"p = MatMul(x, x) y = Add(p, x1)", {{3}, {2, 1}}, {14, 14}},
        {"y = Gemm(x, x, x1)", {{1, 1}, {}}, {6}},
    });
}

TEST(BroadcastTest, OperandThatBroadcastsResultIsNotFused)
{
    expectCaseOutputs({
        {defineConstant("w", {2, 2}, 1) + "p = MatMul(x, w) y = Add(p, x1)", {{1, 2}, {3, 2}}, std::vector(6, 6.0)},
        {defineConstant("w", {1, 1, 1}, 1) + "c = Conv(x, w) y = Mul(c, x1)",
         {{1, 1, 2}, {2, 1, 3, 1}},
         std::vector(12, 4.0)},
    });
}

} // namespace
} // namespace placelens::test
