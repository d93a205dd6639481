#include "tests/providers/op_cases.h"

#include <vector>

namespace placelens::test {

std::span<const OpCase> getOpCases()
{
    static const std::vector<OpCase> cases{
        {"Add", "g (float[3,70] a, float[3,70] b) => (y) { y = Add(a, b) }"},
        {"AddBroadcast", "g (float[2,3,70] a, float[3,1] b) => (y) { y = Add(a, b) }"},
        {"AddInt64", "g (int64[3,7] a, int64[3,7] b) => (y) { y = Add(a, b) }"},
        {"MulConstant", "g (float[3,70] x) => (y) { y = Mul(x, w) }", {{"w", {3, 70}}}},
        {"Sub", "g (float[3,70] a, float[3,70] b) => (y) { y = Sub(a, b) }"},
        {"Relu", "g (float[3,70] x) => (y) { y = Relu(x) }"},
        {"Sigmoid", "g (float[3,70] x) => (y) { y = Sigmoid(x) }"},
        {"Gelu", "g (float[3,70] x) => (y) { y = Gelu(x) }"},
        {"MatMul", "g (float[5,33] x) => (y) { y = MatMul(x, w) }", {{"w", {33, 17}}}},
        {"MatMulBatched", "g (float[2,5,9] a, float[2,9,7] b) => (y) { y = MatMul(a, b) }"},
        {"Gemm", "g (float[5,33] x) => (y) { y = Gemm<transB=1>(x, w, b) }", {{"w", {17, 33}}, {"b", {17}}}},
        {"Conv",
         "g (float[1,4,9,9] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w, b) }",
         {{"w", {6, 4, 3, 3}}, {"b", {6}}}},
        {"ConvDepthwise", "g (float[1,4,9,9] x) => (y) { y = Conv<group=4>(x, w) }", {{"w", {4, 1, 3, 3}}}},
        {"MaxPool", "g (float[1,4,8,8] x) => (y) { y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }"},
        {"AveragePool", "g (float[1,4,9,9] x) => (y) { y = AveragePool<kernel_shape=[3,3]>(x) }"},
        {"GlobalAveragePool", "g (float[1,4,9,9] x) => (y) { y = GlobalAveragePool(x) }"},
        {"Softmax", "g (float[2,3,70] x) => (y) { y = Softmax(x) }"},
        {"LayerNormalization",
         "g (float[2,3,70] x) => (y) { y = LayerNormalization(x, s, b) }",
         {{"s", {70}}, {"b", {70}}}},
        {"ReduceSum", "g (float[2,5,70] x) => (y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }"},
        {"ReduceMax", "g (float[2,5,70] x) => (y) <int64[1] axes = {2}> { y = ReduceMax(x, axes) }"},
        {"Transpose", "g (float[2,5,7] x) => (y) { y = Transpose<perm=[2,0,1]>(x) }"},
        {"Concat", "g (float[2,5] a, float[2,7] b) => (y) { y = Concat<axis=1>(a, b) }"},
        {"Gather", "g (float[6,7] x) => (y) <int64[3] indices = {4, 0, -1}> { y = Gather(x, indices) }"},
        {"LSTM",
         "g (float[3,2,5] x) => (y) { y = LSTM<hidden_size=4>(x, w, r) }",
         {{"w", {1, 16, 5}}, {"r", {1, 16, 4}}}},
        {"Det", "g (float[2,3,3] x) => (y) { y = Det(x) }"},
    };
    return cases;
}

} // namespace placelens::test
