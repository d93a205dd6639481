#include "backends/ibm_z/nnpa_device.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tests/support/z_model.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

Estimate getEstimate(const ZModel& model, Device device)
{
    return model.costs.getDeviceCosts(device).nodes[getProducerId(*model.graph, "y")].estimate.value();
}

TEST(ZRegressionTest, MatchesPublishedVectors)
{
    const auto path = findReferenceFile("nnpa-cost-vectors.csv");
    if (!path)
        GTEST_SKIP() << "the published vectors are not available";
    const std::map<std::string_view, std::shared_ptr<const ibm_z::ZMachine>> machines = {{"z16", loadZMachine("z16")},
                                                                                         {"z17", loadZMachine("z17")}};
    const std::string text = readFile(*path);
    int checkedCount = 0;
    for (const std::string_view line : splitAndTrim(trimWhitespace(text), '\n')) {
        const auto fields = splitAndTrim(line, ',');
        if (fields[0] == "arch")
            continue;
        std::vector<double> dims;
        for (const std::string_view dim : splitAndTrim(fields[3], 'x'))
            dims.push_back(parseNumber<double>(dim).value());
        const ibm_z::Extent extent{dims[0], dims[1], dims.back(),
                                   dims.size() == 4 ? std::optional(dims[2]) : std::nullopt};
        const ibm_z::Regression* regression =
            machines.at(fields[0])->findRegression(std::string(fields[1]), parseDevice(fields[2]).value());
        ASSERT_TRUE(regression) << line;
        const double expected = parseNumber<double>(fields[4]).value();
        EXPECT_NEAR(regression->predictRawSeconds(extent), expected, 1e-12 * std::abs(expected)) << line;
        ++checkedCount;
    }
    EXPECT_EQ(checkedCount, 300);
}

// The expected times are values of onnx-mlir's own functions.
TEST(ZOpCostTest, MatchesPublishedRegressions)
{
    const ZModel model("g (float[3,33,65] x) => (float[] y) { y = Add(x, x) }", {}, {"z16"});
    EXPECT_NEAR(getEstimate(model, Device::Cpu).time.count(), 1.1558229747325282, 1e-9);
    EXPECT_NEAR(getEstimate(model, ibm_z::kNnpa).time.count(), 3.5897273427298197, 1e-9);
    EXPECT_EQ(getEstimate(model, ibm_z::kNnpa).source, EstimateSource::Regression);
    EXPECT_FALSE(getEstimate(model, ibm_z::kNnpa).extrapolated);
}

TEST(ZOpCostTest, ClampsNegativeInterceptAndFlagsExtrapolation)
{
    const Estimate estimate =
        getEstimate(ZModel("g (float[1,3,7] x) => (float[] y) { y = Exp(x) }", {}, {"z16"}), Device::Cpu);
    EXPECT_NEAR(estimate.time.count(), 21 * 4.191612771812482e-3, 1e-12);
    EXPECT_TRUE(estimate.extrapolated);
}

// Measured on a z16 at 161 µs. The proxy estimate, one MatMul per kernel tap and output row, is 218 µs.
TEST(ZOpCostTest, UsesProxyEstimateForConvolution)
{
    const ZModel model(R"(g (float[1,1,28,28] x) => (float[] y) { y = Conv<auto_pad = "SAME_UPPER">(x, w) })",
                       {{"w", {8, 1, 5, 5}}}, {"z16"});
    EXPECT_NEAR(getEstimate(model, ibm_z::kNnpa).time.count(), 218, 0.5);
    EXPECT_EQ(getEstimate(model, ibm_z::kNnpa).source, EstimateSource::Proxy);
}

TEST(ZOpCostTest, UnknownOpHasNoEstimateAndStaysOnCpu)
{
    const Report report = ZModel("g (float[4,8] x) => (float[4,8] y) { a = Relu(x) y = local.Mystery(a) }", {})
                              .makeReport(Policy::Qualifying);
    EXPECT_EQ(report.total.unestimatedOpCount, 1);
    EXPECT_FALSE(report.ops[1].estimate);
    EXPECT_EQ(report.ops[1].device, Device::Cpu);
}

} // namespace
} // namespace placelens::test
