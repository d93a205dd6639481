#include "tests/backends/cpu/checked_run.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::Each;
using testing::StartsWith;

std::string defineIntConstant(std::string_view name, std::string_view values)
{
    return fmt::format("{} = Constant<value_ints: ints = [{}]>()\n", name, values);
}

std::vector<KernelCase> makeElementwiseCases()
{
    std::vector<KernelCase> cases;
    for (const std::string op : {"Abs", "Elu", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Neg",
                                 "Relu", "Round", "Sigmoid", "Softplus", "Tanh"})
        cases.push_back({op, "float[3,7,997] x", fmt::format("s = Add(x, x) y = {}(s)", op)});
    for (const std::string op : {"Log", "Reciprocal", "Sqrt"})
        cases.push_back({op, "float[5,37] x", fmt::format("s = Exp(x) y = {}(s)", op)});
    for (const std::string op : {"Add", "Sub", "Mul", "Div", "Max", "Min"}) {
        cases.push_back({op,
                         "float[3,1,67,5] a, float[4,1,5] b, float[3,4,67,1] c, float d",
                         fmt::format("p = {0}(a, b) q = {0}(c, p) y = {0}(d, q)", op),
                         {},
                         "p,q,y"});
    }
    cases.append_range(std::vector<KernelCase>{
        {"GeluTanh", "float[1001] x", R"(y = Gelu<approximate = "tanh">(x))"},
        {"SaturatedActivations",
         "float[999] x",
         "k = Constant<value_float = 200.0>() s = Mul(x, k) y = Sigmoid(s) t = Tanh(s) e = Gelu(s)",
         {},
         "y,t,e"},
        {"TanhNearZero", "float[99] x", "k = Constant<value_float = 0.0001>() s = Mul(x, k) y = Tanh(s)"},
        {"NanPropagates",
         "float[99] x",
         "s = Sqrt(x) y = Tanh(s) e = Gelu(s) m = Max(x, s) c = Sigmoid(s)",
         {},
         "y,e,m,c"},
        {"ClipWithAttributes", "float[99] x", "y = Clip<min = -0.5, max = 0.25>(x)", {}, "y", 10},
        {"ClipWithRuntimeBounds",
         "float[99] x, float a, float b",
         "y = Clip(x, a, b) z = Clip(x, b, a) u = Clip(x, , b)",
         {},
         "y,z,u"},
        {"PowOfConstant", "float[99] x", "k = Constant<value_float = 3.0>() y = Pow(x, k)"},
        {"PowOfTensor", "float[9,11] x, float[11] e", "s = Exp(x) y = Pow(s, e)"},
        {"PRelu", "float[2,5,3,7] x", "y = PRelu(x, w)", {{"w", {5, 1, 1}}}},
        {"SumOfOneAndThree", "float[7] a, float[1] b, float[5,7] c", "y = Sum(a, b, c) z = Sum(a)", {}, "y,z"},
        {"LargeBroadcast", "float[3,211,65] x, float[211,1] b", "y = Mul(x, b) z = Add(y, x)", {}, "z"},
        {"Where", "bool[3,1,9] c, float[5,1] a, float b", "y = Where(c, a, b)"},
    });
    return cases;
}

std::vector<KernelCase> makeMatMulCases()
{
    return {
        {"MatMulWithBatchedWeights",
         "float[2,3,7,19] x",
         "y = MatMul(x, w) z = MatMul(x, v)",
         {{"w", {2, 3, 19, 75}}, {"v", {3, 19, 75}}},
         "y,z"},
        {"UnalignedConstant", "float[13,37] x", "y = MatMul(x, w)", {{"w", {37, 83}}}},
        {"LargeKAndM", "float[2,223,801] x", "y = MatMul(x, w)", {{"w", {801, 70}}}},
        {"OneRow", "float[1,300] x", "y = MatMul(x, w)", {{"w", {300, 257}}}},
        {"BroadcastBatches", "float[3,1,7,19] a, float[5,19,66] b", "y = MatMul(a, b)"},
        {"ConstantLhs", "float[4,9,5] x", "y = MatMul(w, x)", {{"w", {11, 9}}}},
        {"BatchOfConstants", "float[4,9,5] x", "y = MatMul(x, w)", {{"w", {4, 5, 3}}}},
        {"Vectors", "float[19] v, float[2,19,19] m", "y = MatMul(v, m) z = MatMul(m, v) u = MatMul(v, v)", {}, "y,z,u"},
        {"GemmWithAllAttributes", "float[9,14] a, float[23,9] b, float[14,1] c",
         "y = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = -2.0>(a, b, c)"},
        {"GemmAddends",
         "float[5,6] a, float s, float[5,7] m",
         "y = Gemm(a, w, s) z = Gemm(a, w, m) u = Gemm(a, w, b)",
         {{"w", {6, 7}}, {"b", {7}}},
         "y,z,u"},
    };
}

std::vector<KernelCase> makeConvAndPoolCases()
{
    const std::string imageInput = "float[2,6,13,11] x";
    return {
        {"Conv",
         imageInput,
         "y = Conv<pads = [1,0,2,1], strides = [2,1], dilations = [1,2]>(x, w, b)",
         {{"w", {19, 6, 3, 2}}, {"b", {19}}}},
        {"Conv1x1", "float[2,131,4,7] x", "y = Conv(x, w, b)", {{"w", {70, 131, 1, 1}}, {"b", {70}}}},
        {"Conv1x1Strided", imageInput, "y = Conv<strides = [2,2]>(x, w)", {{"w", {5, 6, 1, 1}}}},
        {"Conv1x1Padded", imageInput, "y = Conv<pads = [1,1,1,1]>(x, w)", {{"w", {5, 6, 1, 1}}}},
        {"ConvGrouped",
         imageInput,
         R"(y = Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2,2]>(x, w))",
         {{"w", {4, 3, 4, 4}}}},
        {"ConvDepthwise", imageInput, "y = Conv<group = 6, pads = [1,1,1,1]>(x, w)", {{"w", {6, 1, 3, 3}}}},
        {"ConvFirstLayer",
         "float[2,3,21,75] x",
         "y = Conv<pads = [3,3,3,3], strides = [2,2]>(x, w, b)",
         {{"w", {70, 3, 7, 7}}, {"b", {70}}}},
        {"ConvFirstLayerInPadding",
         "float[1,1,4,3] x",
         "y = Conv<pads = [5,6,0,4], strides = [1,3], dilations = [2,2]>(x, w)",
         {{"w", {3, 1, 2, 3}}}},
        {"Conv1d", "float[2,5,31] x", "y = Conv<pads = [1,1]>(x, w)", {{"w", {7, 5, 3}}}},
        {"Conv3d", "float[1,2,5,6,7] x", "y = Conv(x, w)", {{"w", {3, 2, 2, 3, 3}}}},
        {"ConvWithRuntimeWeights", imageInput + ", float[4,3,3,3] w, float[4] b", "y = Conv<group = 2>(x, w, b)"},
        {"ConvTranspose",
         imageInput,
         "y = ConvTranspose<strides = [2,3], pads = [1,0,0,1], output_padding = [1,2]>(x, w, b)",
         {{"w", {6, 5, 3, 3}}, {"b", {5}}}},
        {"ConvTransposeGrouped", imageInput + ", float[6,2,3,2] w",
         R"(y = ConvTranspose<group = 3, strides = [2,2], auto_pad = "SAME_UPPER">(x, w))"},
        {"ConvTransposeDilated", "float[1,4,17] x", "y = ConvTranspose<dilations = [3]>(x, w)", {{"w", {4, 3, 2}}}},
        {"MaxPool", imageInput,
         "y = MaxPool<kernel_shape = [3,2], strides = [2,2], pads = [1,0,1,0], ceil_mode = 1>(x)"},
        {"MaxPoolDilated", imageInput, "y = MaxPool<kernel_shape = [2,3], dilations = [3,2], strides = [3,3]>(x)"},
        {"AveragePool", imageInput,
         "y = AveragePool<kernel_shape = [3,3], strides = [3,3], pads = [1,1,1,1], ceil_mode = 1>(x)"},
        {"AveragePoolWithPadding", imageInput,
         "y = AveragePool<kernel_shape = [3,3], pads = [1,2,1,0], count_include_pad = 1>(x)"},
    };
}

/// Cases for ops that inherit the layout of their input. The input of each case is `t`.
std::vector<KernelCase> makeLayoutCases()
{
    const Weights channelWeights{{"s", {10}}, {"b", {10}}, {"m", {10}}};
    return {
        {"GlobalPools", "", "y = GlobalAveragePool(t) z = GlobalMaxPool(t)", {}, "y,z"},
        {"ReduceLast", "", defineIntConstant("a", "-1") + "y = ReduceMean(t, a) z = ReduceMin(t, a)", {}, "y,z"},
        {"ReduceMiddle", "", defineIntConstant("a", "1, 2") + "y = ReduceSum<keepdims = 0>(t, a)"},
        {"ReduceSpatial", "", "y = ReduceMean<axes = [2, 3], keepdims = 0>(t)", {}, "y", 13},
        {"ReduceAll", "", "y = ReduceMax(t)"},
        {"Softmax", "", "y = Softmax(t) z = LogSoftmax<axis = 1>(t)", {}, "y,z"},
        {"SoftmaxFlattens", "", "y = Softmax<axis = 2>(t)", {}, "y", 11},
        {"BatchNorm", "", "v = Exp(m) y = BatchNormalization(t, s, b, m, v)", channelWeights},
        {"ResponseNorm",
         "",
         "y = LRN<size = 5, alpha = 0.7>(t) z = LRN<size = 3, alpha = 0.4, beta = 0.5, bias = 2.0>(t)",
         {},
         "y,z"},
        {"InstanceNorm", "", "y = InstanceNormalization(t, s, b)", channelWeights},
        {"GroupNorm", "", "y = GroupNormalization<num_groups = 5>(t, s, b)", channelWeights, "y", 21},
        {"LayerNorm", "", "y, m, d = LayerNormalization<axis = 2>(t, s, b)", {{"s", {9, 37}}, {"b", {9, 37}}}, "y,m,d"},
        {"RmsNorm", "", "y = RMSNormalization(t, s)", {{"s", {37}}}, "y", 23},
        {"Broadcasts", "", "p = Mul(t, c) q = Add(p, r) y = Sub(q, t)", {{"c", {10, 1, 1}}, {"r", {9, 37}}}},
        {"Transposes",
         "",
         "y = Transpose<perm = [0,2,3,1]>(t) z = Transpose(t) u = Transpose<perm = [0,1,3,2]>(t) v = Transpose<perm = "
         "[0,3,1,2]>(t)",
         {},
         "y,z,u,v"},
        {"Reshape", "", defineIntConstant("s", "4, 5, -1") + "y = Reshape(t, s) z = Flatten(t)", {}, "y,z"},
        {"Slice", "",
         defineIntConstant("s", "-2, 1") + defineIntConstant("e", "-100, 8") + defineIntConstant("a", "3, 1") +
             defineIntConstant("k", "-3, 2") + "y = Slice(t, s, e, a, k)"},
        {"SliceWithStep2", "",
         defineIntConstant("s", "0") + defineIntConstant("e", "99") + defineIntConstant("a", "3") +
             defineIntConstant("k", "2") + "y = Slice(t, s, e, a, k)"},
        {"SliceWithAttributes", "", "y = Slice<starts = [1, 3], ends = [2, 1000]>(t)", {}, "y", 9},
        {"Split", "", "y, z, u = Split<axis = 1, num_outputs = 3>(t)", {}, "y,z,u"},
        {"Concat", "", "y = Concat<axis = 1>(t, w, t) z = Concat<axis = -1>(t, t)", {{"w", {2, 1, 9, 37}}}, "y,z"},
        {"TileAndExpand",
         "",
         defineIntConstant("r", "1, 2, 1, 3") + defineIntConstant("s", "3, 1, 1, 1, 1") +
             "y = Tile(t, r) z = Expand(t, s)",
         {},
         "y,z"},
        {"Gather",
         "",
         defineIntConstant("i", "-1, 0, 3") +
             "k = Constant<value_int = -2>() y = Gather<axis = 2>(t, i) z = Gather<axis = 1>(t, k)",
         {},
         "y,z"},
        {"Pad",
         "",
         defineIntConstant("p", "0, 1, 2, -3, 0, 0, 1, 4") +
             R"(v = Constant<value_float = 1.5>() y = Pad(t, p, v) z = Pad<mode = "edge">(t, p))",
         {},
         "y,z"},
        {"PadByAxes",
         "",
         defineIntConstant("p", "2, 3, 1, 4") + defineIntConstant("a", "2, -1") +
             R"(y = Pad<mode = "reflect">(t, p, , a) z = Pad<mode = "wrap">(t, p, , a))",
         {},
         "y,z"},
        {"ResizeNearest",
         "",
         R"(s = Constant<value_floats = [1.0, 1.0, 2.0, 0.6]>() y = Resize(t, , s)
            z = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(t, , s))",
         {},
         "y,z"},
        {"ResizeLinear",
         "",
         defineIntConstant("s", "2, 10, 20, 11") + R"(y = Resize<mode = "linear">(t, , , s)
            z = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(t, , , s))",
         {},
         "y,z"},
    };
}

std::vector<KernelCase> makeAllKernelCases()
{
    std::vector<KernelCase> cases = makeElementwiseCases();
    cases.append_range(makeMatMulCases());
    cases.append_range(makeConvAndPoolCases());
    for (KernelCase testCase : makeLayoutCases()) {
        testCase.inputs = "float[2,10,9,37] x";
        cases.push_back(testCase);
        cases.back().body.insert(0, "t = Identity(x)\n");
        cases.push_back(testCase);
        cases.back().name += "ChannelsLast";
        cases.back().body.insert(0, "t = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(x)\n");
    }
    cases.push_back({"Embedding",
                     "int64[2,7] ids, int32[3] indices",
                     "y = Gather(w, ids) z = Gather(w, indices)",
                     {{"w", {50, 33}}},
                     "y,z"});
    cases.push_back({"GatherElements",
                     "float[40,9,61] x, int64[40,9,70] last, int32[40,4,61] middle",
                     "y = GatherElements<axis = -1>(x, last) z = GatherElements<axis = 1>(x, middle)",
                     {},
                     "y,z"});
    return cases;
}

class CpuKernelTest : public testing::TestWithParam<KernelCase>
{
};

TEST_P(CpuKernelTest, MatchesOnnxRuntime)
{
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(GetParam().buildGraph(), {.isFusionEnabled = false})),
                Each(StartsWith("cpu:")));
}

INSTANTIATE_TEST_SUITE_P(All, CpuKernelTest, testing::ValuesIn(makeAllKernelCases()),
                         testing::PrintToStringParamName());

TEST(CpuExactKernelTest, MaxPoolReturnsIndicesInEitherStorageOrder)
{
    const auto graph = makeGraph(R"(g (float[2,3,6,13,11] x) => (float[] y, int64[] i, int64[] j) {
        y, i = MaxPool<kernel_shape = [2,3,2], strides = [1,2,3], pads = [0,1,0,1,1,1], dilations = [1,2,1]>(x)
        z, j = MaxPool<kernel_shape = [3,2,3], storage_order = 1>(x) })");
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {}, 0)), Each("cpu:pool"));
}

TEST(CpuExactKernelTest, QuantizesBlockwiseAndToInt16)
{
    const auto graph = makeGraph(R"(g (float[3,70,41] x, float[3,70,6] last, float[3,5,41] middle, int8[3,5,41] zero)
                                    => (uint8[] a, int8[] b, int16[] c) {
        small = Constant<value_float = 0.00005>()  offset = Constant<value = int16 {-300}>()
        a = QuantizeLinear<axis = 2, block_size = 8>(x, last)
        b = QuantizeLinear<axis = 1, block_size = 16>(x, middle, zero)
        c = QuantizeLinear(x, small, offset) })",
                                 {}, 21);
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {}, 0)), Each("cpu:quantize"));
}

TEST(CpuExactKernelTest, CopiesElementsOfEverySize)
{
    for (const char* type : {"uint8", "int16", "int64"}) {
        const auto graph = makeGraph(
            fmt::format("g ({0}[5,6,7] x) => ({0}[] y) {{ t = Transpose(x) y = Concat<axis = 1>(t, t) }}", type));
        EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {}, 0)), Each("cpu:copy")) << type;
    }
}

} // namespace
} // namespace placelens::test
