#include "backends/runtime/executor.h"
#include "tests/support/executors.h"
#include "tests/support/z_model.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

Plan makeQualifyingPlan(const ZModel& model)
{
    return makePlan(*model.graph, model.costs, model.placeNodes(Policy::Qualifying));
}

Profile runAndVerify(const ZModel& model)
{
    return makeExecutor(model.graph, {})
        .profilePlan(makeQualifyingPlan(model), {.repeatCount = 1, .verify = true}, ignoreProgress);
}

TEST(NnpaEmulatorTest, RoundsInputsConstantsAndResults)
{
    const ZModel model("g (float[3] x) => (float[3] y) <float[3] c = {0, 1025, 1}> { y = Add(x, c) }", {});
    const std::vector inputs = {Tensor::fromVector<float>(DataType::Float32, {3}, {1025, -1024, 1024})};
    EXPECT_THAT(makeExecutor(model.graph, {}).computeOutputs(makeQualifyingPlan(model), inputs)[0].toDoubles(),
                testing::ElementsAre(1026, 2, 1026));
}

TEST(NnpaEmulatorTest, RunsAcrossLayoutsWithTimedTransfersAndSmallError)
{
    const ZModel model(R"(g (float[2,3,9,9] x) => (float[2,70,9,5] y) {
        c = Conv <pads = [1, 1, 1, 1]> (x, w)
        r = Relu(c)
        m = MatMul(r, v)
        y = Softmax(m)
    })",
                       {{"w", {70, 3, 3, 3}}, {"v", {9, 5}}});

    const Profile profile = runAndVerify(model);

    EXPECT_GT(profile.verification->error, 1e-5);
    EXPECT_LT(profile.verification->error, 5e-3);
    EXPECT_GE(profile.transfers.size(), 4);
    for (const FusedOpProfile& opProfile : profile.fusedOps) {
        EXPECT_THAT(opProfile.kernel, testing::StartsWith("nnpa:"));
        EXPECT_EQ(opProfile.numerics.value().saturatedCount, 0);
    }
}

TEST(NnpaEmulatorTest, AttributesMaskSaturationToConsumerOp)
{
    // The first model computes its mask on the CPU, and the second has it as a constant.
    const ZModel computedMaskModel(R"(g (float[1,4] x) => (float[1,4] y) <float[1,4] c = {0, 0, -3.4e38, -3.4e38}> {
        scores = Tanh(x)
        one = Sign(x)
        mask = Mul(one, c)
        kept = Floor(mask)
        masked = Add(scores, kept)
        y = Relu(masked)
    })",
                                   {});
    const auto devices = computedMaskModel.placeNodes(Policy::Qualifying, {{"type:Mul", Device::Cpu}});
    const Profile computedMaskProfile =
        makeExecutor(computedMaskModel.graph, {})
            .profilePlan(makePlan(*computedMaskModel.graph, computedMaskModel.costs, devices), {.repeatCount = 1},
                         ignoreProgress);
    for (const FusedOpProfile& opProfile : computedMaskProfile.fusedOps)
        EXPECT_EQ(opProfile.numerics.value().saturatedCount,
                  opProfile.anchor == getProducerId(*computedMaskModel.graph, "masked") ? 2 : 0);

    const Profile constantMaskProfile = runAndVerify(ZModel(
        "g (float[1,4] x) => (float[1,4] y) <float[1,4] c = {0, 0, 0, -3.4e38}> { m = Add(x, c) y = Softmax(m) }", {}));
    EXPECT_EQ(constantMaskProfile.fusedOps.at(0).numerics.value().saturatedCount, 1);
    EXPECT_TRUE(constantMaskProfile.verification->passed);
}

TEST(NnpaEmulatorTest, CountsResultsThatOverflowAsNinf)
{
    const Profile profile =
        runAndVerify(ZModel("g (float[2] x) => (float[2] y) <float[2] c = {0, 40}> { a = Add(x, c) y = Exp(a) }", {}));
    EXPECT_EQ(profile.fusedOps.back().numerics.value().nonFiniteCount, 1);
    EXPECT_FALSE(profile.verification->passed);
}

} // namespace
} // namespace placelens::test
