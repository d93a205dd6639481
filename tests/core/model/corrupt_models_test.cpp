#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

// Without the loader's validation, each of these models would cause a crash, a hang or memory exhaustion.

namespace placelens::test {
namespace {

TEST(CorruptModelTest, ErrorReportsCause)
{
    const std::vector<std::pair<std::string, std::string>> modelsAndErrors = {
        {"g (float[2,6] x) => (a, b) { a, b = Split<axis = 1, num_outputs = 4294967296>(x) }", "num_outputs"},
        {"g (float[1,1,4,4] x) => (y) { y = DepthToSpace<blocksize = 4294967296>(x) }", "blocksize"},
        {"g (float[1,4,5,5] x, float[3] slope) => (y) { y = PRelu(x, slope) }", "5 and 3 cannot be broadcast"},
        {"g (float[2,2] x, int64[1,1] i) => (y) { y = GatherND<batch_dims = -4>(x, i) }", "batch_dims"},
        {"g (float[2,2] x) => (y) { y = Scan<num_scan_inputs = 4294967296, body = b (v) => (w) { w = Relu(v) }>(x) }",
         "num_scan_inputs"},
        {"g (float[1,2,8] x) => (y) { y = Attention<q_num_heads = 0, kv_num_heads = 0>(x, x, x) }", "q_num_heads"},
        {"g (float[1,2,8] x, int32[1] n) => (y) { y, k, v = com.microsoft.GroupQueryAttention<num_heads = 0, "
         "kv_num_heads = 0>(x, , , , , n, n) }",
         "num_heads"},
        {"g (float[4] x) => (y) <int64 none = {0}> { y = SplitToSequence(x, none) }", "size 0"},
        {"g (float[2] x, int64[1000000000] s) => (y) { y = Expand(x, s) }", "axes"},
        {"g (int64[1000000000] s) => (y) { y = ConstantOfShape(s) }", "axes"},
        {"g () => (y) <int64 a = {1}, int64 b = {0}> { q = Div(a, b) y = Range(b, q, a) }", "by zero"},
        {"g () => (y) <int64 a = {1}, int64 b = {0}> { q = Mod(a, b) y = Range(b, q, a) }", "by zero"},
        {"g () => (y) <int64 a = {-9223372036854775808}, int64 b = {-1}> { q = Div(a, b) y = Range(b, q, b) }",
         "overflows"},
        {"g () => (y) <float[1] a = {1}> { y = Sum(a, , a) }", "input 1 is missing"},
    };
    for (const auto& testCase : modelsAndErrors)
        EXPECT_THAT(captureErrorMessage([&] { makeGraph(testCase.first, {}, 23); }),
                    testing::HasSubstr(testCase.second))
            << testCase.first;
}

TEST(CorruptModelTest, RejectsOpOutsideOpsetWithoutOutput)
{
    EXPECT_THAT(captureErrorMessage([] { makeGraph(R"(g (float16[2] x) => (x) { "", y = Cast(x) })", {}, 0); }),
                testing::HasSubstr("output is missing"));
}

} // namespace
} // namespace placelens::test
