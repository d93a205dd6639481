#include "core/placement/opportunities.h"
#include "tests/support/z_model.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

TEST(MissedOpportunitiesTest, PotentialSavingEqualsSavingFromRemedy)
{
    const auto makeModelText = [](std::string_view reduceMeanText) {
        return fmt::format(R"(g (float[1,64,64,64] x) => (float[] y) <int64[2] axes = {{2, 3}}> {{
            a = Conv<pads = [1, 1, 1, 1]>(x, w) b = {} y = Conv(b, v) }})",
                           reduceMeanText);
    };
    const Weights weights = {{"w", {256, 64, 3, 3}}, {"v", {256, 256, 1, 1}}};
    const ZModel originalModel(makeModelText("ReduceMean(a, axes)"), weights, {.opset = 18});
    const ZModel fixedModel(makeModelText("ReduceMean<axes = [2, 3]>(a)"), weights, {.opset = 17});

    const auto opportunities = findMissedOpportunities(Placer(*originalModel.graph, originalModel.costs, {}));
    ASSERT_EQ(opportunities.size(), 1);
    EXPECT_THAT(opportunities[0].cause, testing::HasSubstr("ReduceMean at opset 18"));
    EXPECT_EQ(opportunities[0].remedy, "Export at opset 17.");
    const Microseconds expectedSaving = originalModel.makeReport(Policy::Optimal).total.estimatedTime -
                                        fixedModel.makeReport(Policy::Optimal).total.estimatedTime;
    EXPECT_NEAR(opportunities[0].potentialSaving.value().count(), expectedSaving.count(), 1e-3);
}

TEST(MissedOpportunitiesTest, IncludesBatchOfSingleRowMatMuls)
{
    const ZModel sequenceFirstModel("g (float[197,1,256] x) => (float[] y) { y = MatMul(x, w) }", {{"w", {256, 256}}});
    const ZModel batchFirstModel("g (float[1,197,256] x) => (float[] y) { y = MatMul(x, w) }", {{"w", {256, 256}}});
    const auto estimateFirstOpTime = [](const ZModel& model) {
        return model.makeReport(Policy::Optimal).ops[0].estimate.value().time.count();
    };
    const auto opportunities = findMissedOpportunities(Placer(*sequenceFirstModel.graph, sequenceFirstModel.costs, {}));
    ASSERT_EQ(opportunities.size(), 1);
    EXPECT_NEAR(opportunities[0].potentialSaving.value().count(),
                estimateFirstOpTime(sequenceFirstModel) - estimateFirstOpTime(batchFirstModel), 1e-6);
}

TEST(MissedOpportunitiesTest, SortsCausesByPotentialSaving)
{
    const ZModel model(R"(g (float[64,64,64] x, float[2] small) => (float[] y, float[] z) {
        a = Exp(x) b = Neg(a) c = Exp(b) d = Neg(c) e = Exp(d) f = Abs(e) y = Exp(f) z = Floor(small) })",
                       {});
    const auto opportunities = findMissedOpportunities(Placer(*model.graph, model.costs, {}));
    ASSERT_EQ(opportunities.size(), 3);
    EXPECT_EQ(opportunities[2].potentialSaving.value().count(), 0);
    EXPECT_THAT(opportunities[0].nodes, testing::ElementsAre(1, 3));
    EXPECT_THAT(opportunities[1].nodes, testing::ElementsAre(5));
}

} // namespace
} // namespace placelens::test
