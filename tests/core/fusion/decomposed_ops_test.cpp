#include "core/fusion/decomposed_ops.h"

#include "tests/support/models.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Formats each decomposed op in `body` as "<op type> <inputs>: <node count>".
std::vector<std::string> describeDecomposedOps(std::string_view body, std::string_view extraOutputs = "")
{
    const auto graph = makeGraph(fmt::format(R"(g (float[3,8] x) => (float[] y {})
        <float half = {{0.5}}, float one = {{1}}, float two = {{2}}, float three = {{3}}, float root2 = {{1.4142135}},
         float slope = {{0.7978846}}, float cubic = {{0.044715}}, float eps = {{1e-5}}, int64[1] last = {{-1}}, int64[1] first = {{0}}>
        {{ {} }})",
                                             extraOutputs, body),
                                 {{"scale", {8}}, {"bias", {8}}, {"column", {3, 1}}});
    std::vector<std::string> descriptions;
    for (const Fusion& fusion : findDecomposedOps(*graph)) {
        const Node& step = fusion.steps.at(0);
        std::string text = step.opType + step.attributes.getString("approximate", "");
        for (const ValueId input : step.inputs)
            text += " " + graph->values[input].name;
        descriptions.push_back(fmt::format("{}: {}", text, fusion.nodes.size()));
    }
    return descriptions;
}

const std::string kErfNodes = "d = Div(x, root2) e = Erf(d) ";
const std::string kNormalizeNodes =
    "mean = ReduceMean(x, last) d = Sub(x, mean) p = Pow(d, two) v = ReduceMean(p, last) "
    "a = Add(v, eps) r = Sqrt(a) n = Div(d, r) ";

TEST(DecomposedOpsTest, MatchesGeluInAnyOrderAndAssociation)
{
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"),
                ElementsAre("Gelunone x: 5"));
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Add(one, e) m = Mul(half, x) y = Mul(a, m)"),
                ElementsAre("Gelunone x: 5"));
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Add(one, e) m = Div(a, two) y = Mul(x, m)"),
                ElementsAre("Gelunone x: 5"));
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "m = Mul(e, half) a = Add(m, half) y = Mul(a, x)"),
                ElementsAre("Gelunone x: 5"));
}

TEST(DecomposedOpsTest, MatchesBothTanhGeluDecompositions)
{
    const std::string tailNodes = "t = Tanh(u) a = Add(t, one) h = Mul(x, half) y = Mul(h, a)";
    EXPECT_THAT(
        describeDecomposedOps("p = Pow(x, three) c = Mul(p, cubic) s = Add(x, c) u = Mul(s, slope) " + tailNodes),
        ElementsAre("Gelutanh x: 8"));
    EXPECT_THAT(describeDecomposedOps(
                    "c = Mul(cubic, x) p = Mul(c, x) s = Add(one, p) k = Mul(x, slope) u = Mul(k, s) " + tailNodes),
                ElementsAre("Gelutanh x: 9"));
}

TEST(DecomposedOpsTest, RejectsInexactGeluPatterns)
{
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Add(e, two) m = Mul(x, a) y = Mul(m, half)"), IsEmpty());
    EXPECT_THAT(describeDecomposedOps("d = Div(x, two) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"),
                IsEmpty());
    EXPECT_THAT(describeDecomposedOps("d = Div(root2, x) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"),
                IsEmpty());
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Sub(one, e) m = Mul(x, a) y = Mul(m, half)"), IsEmpty());
    EXPECT_THAT(describeDecomposedOps(kErfNodes + "a = Add(e, one) m = Mul(x, a) y = Mul(m, half)", ", float[] a"),
                IsEmpty());
}

TEST(DecomposedOpsTest, MatchesSwish)
{
    EXPECT_THAT(describeDecomposedOps("z = Mul(x, two) s = Sigmoid(z) y = Mul(s, z)"), ElementsAre("Swish z: 2"));
    EXPECT_THAT(describeDecomposedOps("z = Mul(x, two) s = Sigmoid(z) y = Mul(x, s)"), ElementsAre("Swish x: 3"));
    EXPECT_THAT(describeDecomposedOps("s = Sigmoid(x) y = Mul(s, scale)"), IsEmpty());
}

TEST(DecomposedOpsTest, MatchesLayerNormWithAndWithoutBias)
{
    EXPECT_THAT(describeDecomposedOps(kNormalizeNodes + "m = Mul(scale, n) y = Add(m, bias)"),
                ElementsAre("LayerNormalization x scale bias: 9"));
    EXPECT_THAT(describeDecomposedOps(kNormalizeNodes + "y = Mul(n, scale)"),
                ElementsAre("LayerNormalization x scale: 8"));
    EXPECT_THAT(describeDecomposedOps(kNormalizeNodes + "m = Mul(n, scale) y = Add(m, column)"),
                ElementsAre("LayerNormalization x scale: 8"));
    EXPECT_THAT(describeDecomposedOps(kNormalizeNodes + "y = Mul(n, column)"), IsEmpty());
}

TEST(DecomposedOpsTest, MatchesOnlyRmsNormWhenCenteredValueIsGraphOutput)
{
    EXPECT_THAT(describeDecomposedOps(kNormalizeNodes + "y = Mul(n, scale)", ", float[] d"),
                ElementsAre("RMSNormalization d scale: 6"));
}

TEST(DecomposedOpsTest, MatchesRmsNormOnlyOverTrailingAxes)
{
    const std::string tailNodes = "a = Add(eps, v) r = Sqrt(a) i = Div(one, r) n = Mul(i, x) y = Mul(n, scale)";
    EXPECT_THAT(describeDecomposedOps("p = Mul(x, x) v = ReduceMean(p, last) " + tailNodes),
                ElementsAre("RMSNormalization x scale: 7"));
    EXPECT_THAT(describeDecomposedOps("p = Mul(x, x) v = ReduceMean(p, first) " + tailNodes), IsEmpty());
}

} // namespace
} // namespace placelens::test
