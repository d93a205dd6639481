#include "core/model/dim_expression.h"
#include "core/model/input_dims.h"
#include "core/model/model.h"
#include "tests/support/decoder_model.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(DimExpressionTest, EvaluatesArithmeticAndRejectsInvalidExpressions)
{
    const DimBindings dims = {{"s0", 10}, {"past_length", 3}};
    EXPECT_EQ(evaluateDimExpression("past_length + s0", dims), 13);
    EXPECT_EQ(evaluateDimExpression("1+2*s0-3", dims), 18);
    EXPECT_EQ(evaluateDimExpression("((s0 - 1)//2) + 1", dims), 5);
    EXPECT_EQ(evaluateDimExpression("floor(s0/4) + 1", dims), 3);
    for (const char* invalidExpression :
         {"s1 + 1", "2 + 2", "s0 +", "s0/0", "(s0", "s0-11", "s0*9223372036854775807", "ceiling(s0/2)"})
        EXPECT_EQ(evaluateDimExpression(invalidExpression, dims), std::nullopt) << invalidExpression;
}

TEST(InputTypesTest, DerivesExpressionDimUnlessBoundExplicitly)
{
    const auto path = writeModel(
        R"(g (float["2*n"] a, float[n] b, float["in-between"] c) => (float[] y) { y = Concat<axis = 0>(a, b, c) })");
    const auto derivedGraph = loadGraph(path, {{"n", 5}});
    EXPECT_THAT(derivedGraph->getShape(getValueId(*derivedGraph, "y")), ElementsAre(10 + 5 + 1));
    EXPECT_EQ(derivedGraph->dims, (DimBindings{{"n", 5}, {"in-between", 1}}));
    const auto explicitGraph = loadGraph(path, {{"n", 5}, {"2*n", 3}});
    EXPECT_THAT(explicitGraph->getShape(getValueId(*explicitGraph, "a")), ElementsAre(3));
}

TEST(InputTypesTest, DecoderMaskCoversCachedAndNewTokens)
{
    const auto path = writeDecoderModel();
    const auto prefillGraph = loadGraph(path, {{"seq", 9}, {"past", 0}});
    EXPECT_THAT(prefillGraph->getShape(getValueId(*prefillGraph, "attention_mask")), ElementsAre(1, 9));
    EXPECT_EQ(prefillGraph->kvCache.size(), 2);
    const auto maskBoundGraph = loadGraph(path, {{"seq", 2}, {"past + 1", 30}});
    EXPECT_EQ(getDecoderStep(*maskBoundGraph).value().cachedTokenCount, 28);
    EXPECT_THAT(captureErrorMessage([&] { loadGraph(path, {{"seq", 5}, {"past + 1", 3}}); }), HasSubstr("must cover"));
}

TEST(InputTypesTest, FindsDecoderInputsAndTiesUnnamedPastDims)
{
    const auto graph = makeGraph(R"(
        g (float[1,49,8] image, int64[1,7] pixel_mask, int64[1,?] input_ids, int64[1,total] attention_mask, float[1,?,8] past_k, float[1,?,8] past_v)
        => (float[] present_k, float[] present_v) { present_k = Relu(past_k) present_v = Relu(past_v) })",
                                 {}, 20, {{"total", 9}});
    EXPECT_EQ(getDecoderStep(*graph).value().newTokenCount, 1);
    EXPECT_THAT(graph->getShape(getValueId(*graph, "past_v")), ElementsAre(1, 8, 8));
}

TEST(InputTypesTest, DerivesKvCacheHeadSizeFromAttention)
{
    const auto graph = makeGraph(R"(
        g (float[1,1,160] qkv, float[1,2,9,size] key, float[1,2,9,size] value, int32[1] last) => (float[] y) <int32 total = {10}> {
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2>(qkv, "", "", key, value, last, total)
        })");
    EXPECT_THAT(graph->getShape(getValueId(*graph, "values")), ElementsAre(1, 2, 10, 16));
    EXPECT_THAT(graph->assumptions, testing::IsEmpty());
}

TEST(InputTypesTest, BindsShapesOfRankedAndUnrankedInputs)
{
    const auto path = writeModel("g (float[] none, float[n,?,3,n] some) => (float[] y) { y = Relu(none) }");
    const Model model(path);
    DimBindings dims;
    bindInputShape(model, "none", {2, 3, 4}, dims);
    bindInputShape(model, "none", {5, 6}, dims);
    bindInputShape(model, "some", {7, 8, 3, 7}, dims);
    const auto graph = loadGraph(path, dims);
    EXPECT_THAT(graph->getShape(getValueId(*graph, "y")), ElementsAre(5, 6));
    EXPECT_THAT(graph->getShape(getValueId(*graph, "some")), ElementsAre(7, 8, 3, 7));

    EXPECT_THAT(loadGraph(path)->assumptions, testing::Contains(HasSubstr("--shape none=")));
    EXPECT_THAT(captureErrorMessage([&] { bindInputShape(model, "other", {1}, dims); }), HasSubstr("none, some"));
    EXPECT_THAT(captureErrorMessage([&] { bindInputShape(model, "some", {7, 8, 4, 7}, dims); }),
                HasSubstr("float32[?×?×3×?]"));
    EXPECT_THAT(captureErrorMessage([&] { bindInputShape(model, "some", {7, 8, 3, 6}, dims); }),
                HasSubstr("'n' twice"));
}

} // namespace
} // namespace placelens::test
