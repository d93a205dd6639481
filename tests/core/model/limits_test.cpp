#include "core/base/files.h"
#include "core/model/limits.h"
#include "core/model/model.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::HasSubstr;

/// Each function calls the next `callsPerFunction` times, and the last one calls `lastCallee`.
std::string getCallChainError(int functionCount, int callsPerFunction, std::string_view lastCallee)
{
    std::string text = "g (float[1] x) => (float[1] y) { y = local.f0(x) }";
    for (int level = 0; level < functionCount; ++level) {
        const std::string callee =
            level + 1 < functionCount ? fmt::format("local.f{}", level + 1) : std::string(lastCallee);
        text += fmt::format(R"(<domain: "local", opset_import: ["": 20, "local": 1]> f{} (v0) => (v{}) {{)", level,
                            callsPerFunction);
        for (int call = 0; call < callsPerFunction; ++call)
            text += fmt::format(" v{} = {}(v{})", call + 1, callee, call);
        text += " }";
    }
    return captureErrorMessage([&] { makeGraph(text); });
}

TEST(LimitsTest, RejectsUnboundedFunctionExpansion)
{
    EXPECT_THAT(getCallChainError(12, 10, "Relu"), HasSubstr("more than 2000000 nodes"));
    EXPECT_THAT(getCallChainError(2, 1, "local.f0"), HasSubstr("are recursive"));
    EXPECT_THAT(getCallChainError(kMaxCallDepth + 1, 1, "Relu"), HasSubstr("nest more than 30 deep"));
    EXPECT_EQ(getCallChainError(kMaxCallDepth, 1, "Relu"), "(nothing was thrown)");
}

TEST(LimitsTest, RejectsRecursiveDefaultSubgraph)
{
    const auto bindModel = [] {
        makeGraph(R"(g (float[1] x) => (float[1] y) { y = local.f(x) }
        <domain: "local", opset_import: ["": 20, "local": 1]> f <body: graph = b () => (float[1] r) { r = local.f(x) }> (p) => (q) { q = Relu(p) })");
    };
    EXPECT_THAT(captureErrorMessage(bindModel), HasSubstr("subgraphs nest more than 12 deep"));
}

TEST(LimitsTest, RejectsExcessiveSubgraphDepth)
{
    const auto getErrorAtDepth = [](int depth) {
        std::string node = "v0 = Relu(x)";
        for (int level = 0; level < depth; ++level)
            node = fmt::format("v{0} = If<then_branch = t () => (float[1] v{1}) {{ {2} }}, else_branch = e () => "
                               "(float[1] e{1}) {{ e{1} = Neg(x) }}>(c)",
                               level + 1, level, node);
        return captureErrorMessage(
            [&] { makeGraph(fmt::format("g (float[1] x, bool c) => (float[1] v{}) {{ {} }}", depth, node)); });
    };
    EXPECT_EQ(getErrorAtDepth(kMaxSubgraphDepth), "(nothing was thrown)");
    for (const int depth : {kMaxSubgraphDepth + 1, 40})
        EXPECT_THAT(getErrorAtDepth(depth), HasSubstr("subgraphs nest more than 12 deep"));
}

TEST(LimitsTest, RejectsExcessiveNodeCountBeforeParsing)
{
    // Field 7 of ModelProto is the graph, which here holds 2²¹ empty nodes.
    std::string file = "\x3a\x80\x80\x80\x02";
    for (int node = 0; node < 1 << 21; ++node)
        file.append({'\x0a', '\0'});
    const auto path = makeScratchPath(".onnx");
    writeFileAtomically(path, file);
    EXPECT_THAT(captureErrorMessage([&] { Model{path}; }), HasSubstr("more than 2000000 nodes"));
}

TEST(LimitsTest, RejectsOversizedFoldedConstant)
{
    const auto bindModel = [] {
        makeGraph(R"(g (float[4] x) => (float[] y) <int64[1] huge = {100000000000}> {
            ones = ConstantOfShape<value = int64[1] {1}>(huge) count = ReduceSum(ones) y = Expand(x, count) })");
    };
    EXPECT_THAT(captureErrorMessage(bindModel), HasSubstr("the limit is 8.00 GiB"));
}

} // namespace
} // namespace placelens::test
