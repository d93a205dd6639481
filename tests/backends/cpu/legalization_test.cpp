#include "backends/cpu/cpu_options.h"
#include "backends/cpu/cpu_plan.h"
#include "backends/runtime/executor.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/executors.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace placelens::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

Tensor runModel(std::string_view text, const Tensor& input, const cpu::CpuOptions& options = {})
{
    const auto graph = makeGraph(text);
    return makeExecutor(graph, options).computeOutputs(cpu::CpuPlan(*graph).plan, std::vector{input}).front();
}

Tensor makeAllFloat16Values()
{
    std::vector<std::uint16_t> bitPatterns(65536);
    std::ranges::iota(bitPatterns, 0);
    return Tensor::fromVector(DataType::Float16, {65536}, bitPatterns);
}

struct ErfError
{
    double absolute = 0;
    double ulps = 0;
};

/// Returns the maximum error of `result` against float64 erf. `fractionBits` and `minExponent` define the ULP size.
ErfError measureErfError(const Tensor& result, int fractionBits, int minExponent)
{
    const auto x = makeAllFloat16Values().toDoubles();
    const auto y = result.toDoubles();
    ErfError maxError;
    for (std::size_t i = 0; i < x.size(); ++i) {
        EXPECT_EQ(std::isnan(y[i]), std::isnan(x[i])) << x[i];
        if (std::isnan(x[i]))
            continue;
        const double error = std::abs(y[i] - std::erf(x[i]));
        const int exponent = std::max(std::ilogb(std::erf(x[i])), minExponent);
        maxError = {std::max(maxError.absolute, error),
                    std::max(maxError.ulps, std::ldexp(error, fractionBits - exponent))};
    }
    return maxError;
}

TEST(ErfTest, BothVariantsAreWithinHalfUlpOnAllFloat16Values)
{
    for (const bool fastErf : {false, true}) {
        const auto y =
            runModel("g (float16[65536] x) => (y) { y = Erf(x) }", makeAllFloat16Values(), {.usesFastErf = fastErf});
        ASSERT_EQ(y.getDataType(), DataType::Float16);
        EXPECT_LE(measureErfError(y, 10, -14).ulps, 0.501) << "fastErf: " << fastErf;
    }
}

TEST(ErfTest, BothVariantsMeetDocumentedErrorBoundsInF32)
{
    const std::string_view text = "g (float16[65536] x) => (y) { upcast = Cast <to = 1> (x) y = Erf(upcast) }";
    EXPECT_LE(measureErfError(runModel(text, makeAllFloat16Values()), 23, -126).ulps, 2);
    EXPECT_LE(measureErfError(runModel(text, makeAllFloat16Values(), {.usesFastErf = true}), 23, -126).absolute, 5e-7);
}

TEST(ErfTest, FastVariantReportsKernelNameAndError)
{
    const auto graph = makeGraph(formatGraphText("float[1000] x", "y = Erf(x)"));
    EXPECT_FALSE(runAndVerifyOnCpu(graph).errorAgainstF32);
    const auto fastErfProfile = runAndVerifyOnCpu(graph, {.usesFastErf = true});
    EXPECT_THAT(getKernelNames(fastErfProfile), ElementsAre("cpu:fast_erf"));
    EXPECT_GT(fastErfProfile.errorAgainstF32.value_or(0), 0);
}

TEST(ErfTest, FastVariantAppliesToStandaloneAndFusedGelu)
{
    for (const char* body : {"y = Gelu(x)", "p = MatMul(x, w) y = Gelu(p)"}) {
        const auto graph = makeGraph(formatGraphText("float[50,20] x", body), {{"w", {20, 30}}});
        EXPECT_FALSE(runAndVerifyOnCpu(graph).errorAgainstF32) << body;
        EXPECT_GT(runAndVerifyOnCpu(graph, {.usesFastErf = true}).errorAgainstF32.value_or(0), 0) << body;
    }
}

TEST(LegalizationTest, CastsOnlyAtChainBoundaries)
{
    const auto profile = runAndVerifyOnCpu(makeGraph(R"(g (float16[4,32] x) => (float16[32,4] y) {
        a = Erf(x)
        b = Transpose(a)
        y = Tanh(b)
    })"),
                                           {}, 1e-3);

    ASSERT_EQ(profile.fusedOps.size(), 3);
    EXPECT_THAT(profile.fusedOps[0].insertedOps, ElementsAre("cast to float32"));
    EXPECT_THAT(profile.fusedOps[1].insertedOps, IsEmpty());
    EXPECT_THAT(profile.fusedOps[2].insertedOps, ElementsAre("cast to float16"));
    EXPECT_THAT(getKernelNames(profile), Each(StartsWith("cpu:")));
}

TEST(LegalizationTest, FusesFloat16ModelAndDowncastsForReferenceKernel)
{
    const auto profile = runAndVerifyOnCpu(makeGraph(R"(g (float16[1,3,8,8] x) => (float16[1,4,6,6] y) {
        half = Cast <to = 10> (w)
        offset = Cast <to = 10> (b)
        c = Conv(x, half)
        r = Relu(c)
        h = Hardmax(r)
        s = Sub(offset, h)
        y = Add(s, r)
    })",
                                                     {{"w", {4, 3, 3, 3}}, {"b", {6}}}),
                                           {}, 2e-3);

    EXPECT_THAT(getKernelNames(profile),
                ElementsAre(StartsWith("cpu:"), "reference:Hardmax", StartsWith("cpu:"), StartsWith("cpu:")));
}

TEST(LegalizationTest, FusesReorderWithCast)
{
    const auto profile = runAndVerifyOnCpu(
        makeGraph("g (float16[1,5,8,8] x) => (float16[1,5,7,7] y) { y = MaxPool <kernel_shape = [2, 2]> (x) }"));
    EXPECT_THAT(profile.fusedOps.at(0).insertedOps, ElementsAre("reorder to channels-last and cast to float32",
                                                                "reorder to channels-first and cast to float16"));
}

TEST(LegalizationTest, PreservesRoundingOfExplicitCast)
{
    const auto y = runModel("g (float[2] x) => (y) { half = Cast <to = 10> (x) a = Abs(half) y = Cast <to = 1> (a) }",
                            Tensor::fromVector<float>(DataType::Float32, {2}, {2049, 1e6}));
    EXPECT_THAT(y.toDoubles(), ElementsAre(2048, INFINITY));
}

TEST(LegalizationTest, DoesNotDowncastFloat64)
{
    const auto y = runModel("g (double[1] x) => (y, h) { y = Add(x, x) h = Cast <to = 10> (y) }",
                            Tensor::fromVector<double>(DataType::Float64, {1}, {1 + 0x1p-40}));
    EXPECT_THAT(y.toDoubles(), ElementsAre(2 + 0x1p-39));
}

} // namespace
} // namespace placelens::test
