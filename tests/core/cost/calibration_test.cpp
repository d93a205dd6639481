#include "core/cost/calibration.h"

#include "backends/cpu/cost/host_costs.h"
#include "core/base/files.h"
#include "core/cost/calibration_file.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;

constexpr double kCacheResidentBytes = 1e5;
constexpr double kCacheExceedingBytes = 4e8;

CostFeatures makeMatMulFeatures(double rowCount, double width, double modelWeightBytes)
{
    return {.family = KernelFamily::WeightMatMul,
            .op = "MatMul",
            .sizes = {rowCount, width, width},
            .loopCount = rowCount * width,
            .flops = 2 * rowCount * width * width,
            .activationBytes = 8 * rowCount * width,
            .weightBytes = 4 * width * width,
            .modelWeightBytes = modelWeightBytes};
}

/// Simulates a machine that overlaps arithmetic with weight loads, which a linear cost model cannot express.
Microseconds computeSyntheticTime(const CostFeatures& features)
{
    const double bytesPerMicrosecond = features.modelWeightBytes > 3e7 ? 2e4 : 2e5;
    return Microseconds(1 + std::max(features.flops / 4e5, features.weightBytes / bytesPerMicrosecond));
}

Calibration makeSyntheticCalibration()
{
    Calibration calibration{.isRough = false};
    for (int rowCount = 1; rowCount <= 1024; rowCount *= 2) {
        for (int width = 64; width <= 2048; width *= 2) {
            for (const double modelWeightBytes : {kCacheResidentBytes, kCacheExceedingBytes})
                calibration.samples.push_back(
                    {makeMatMulFeatures(rowCount, width, modelWeightBytes),
                     computeSyntheticTime(makeMatMulFeatures(rowCount, width, modelWeightBytes))});
        }
    }
    for (const double numElements : {1e2, 1e4, 1e6}) {
        for (const auto* op : {"Relu", "Cast"})
            calibration.samples.push_back(
                {{.op = op, .sizes = {numElements, 10}, .flops = numElements}, Microseconds(numElements / 1e3)});
    }
    return calibration;
}

TEST(CalibrationFitTest, FlagsEstimateIfFitDoesNotConverge)
{
    const CostFeatures features = makeMatMulFeatures(8, 64, kCacheResidentBytes);
    Calibration calibration{.samples = {{features, Microseconds(5)}, {features, Microseconds(5)}}};
    calibration.samples.back().features.flops = 1e300; // Its square overflows.
    const Estimate estimate = CalibrationFit(calibration).estimateCost(features).value();
    EXPECT_THAT(estimate.time.count(), DoubleNear(5, 1e-6));
    EXPECT_TRUE(estimate.extrapolated);
    EXPECT_THAT(estimate.basis, HasSubstr("did not converge"));
}

TEST(CalibrationFitTest, PredictsUnseenSizesWithWeightsInCacheAndInMemory)
{
    const CalibrationFit fit(makeSyntheticCalibration());
    for (const double rowCount : {1, 3, 100, 700}) {
        for (const double modelWeightBytes : {kCacheResidentBytes, kCacheExceedingBytes}) {
            const auto features = makeMatMulFeatures(rowCount, 768, modelWeightBytes);
            EXPECT_NEAR(fit.estimateCost(features)->time / computeSyntheticTime(features), 1, 0.15)
                << rowCount << " rows, " << modelWeightBytes;
        }
    }
}

TEST(CalibrationFitTest, FlagsExtrapolatedAndProxyEstimates)
{
    const CalibrationFit fit(makeSyntheticCalibration());
    EXPECT_FALSE(fit.estimateCost(makeMatMulFeatures(1024, 2048, kCacheResidentBytes))->extrapolated);
    EXPECT_TRUE(fit.estimateCost(makeMatMulFeatures(1025, 2048, kCacheResidentBytes))->extrapolated);
    EXPECT_EQ(fit.estimateCost({.op = "Relu", .sizes = {500, 10}})->source, EstimateSource::Calibrated);
    EXPECT_EQ(fit.estimateCost({.op = "Asinh", .sizes = {500, 10}})->source, EstimateSource::Proxy);
    EXPECT_FALSE(fit.estimateCost({.family = KernelFamily::Pool}));
}

DeviceCosts estimateSyntheticCosts(const Graph& graph, bool isFusionEnabled = true)
{
    const auto supportsAllSteps = [](const Graph& /*graph*/, std::span<const Node> /*steps*/) { return true; };
    return cpu::estimateHostCosts(graph, CalibrationFit(makeSyntheticCalibration()),
                                  {supportsAllSteps, 2, isFusionEnabled});
}

TEST(HostCostsTest, EstimatesOnlyKnownOpsAndFusions)
{
    const auto graph = test::makeGraph(R"(g (float[8,64] x) => (float[8,64] y) {
        folded = Neg(w)
        m = MatMul(x, folded)
        r = Relu(m)
        y = local.Mystery(r)
    })",
                                       {{"w", {64, 64}}});

    const auto costs = estimateSyntheticCosts(*graph);

    EXPECT_FALSE(costs.nodes[0].estimate);
    EXPECT_GT(costs.nodes[1].estimate.value().time.count(), 0);
    EXPECT_GT(costs.nodes[2].estimate.value().time.count(), 0);
    EXPECT_FALSE(costs.nodes[3].estimate);
    EXPECT_EQ(costs.fusions.size(), 1);
    EXPECT_TRUE(estimateSyntheticCosts(*graph, false).fusions.empty());
}

TEST(HostCostsTest, AddsCastCostsAtBothEndsOfFloat16Chain)
{
    const auto graph = test::makeGraph("g (float16[1000,10] x) => (y) { a = Relu(x) b = Relu(a) y = Relu(b) }");
    const auto costs = estimateSyntheticCosts(*graph);
    EXPECT_NEAR(costs.nodes[0].estimate->time.count(), 20, 0.1);
    EXPECT_NEAR(costs.nodes[1].estimate->time.count(), 10, 0.1);
    EXPECT_NEAR(costs.nodes[2].estimate->time.count(), 20, 0.1);
}

TEST(HostCostsTest, AddsReorderCostOnlyWhereLayoutChanges)
{
    Calibration calibration;
    for (const KernelFamily family : {KernelFamily::Convolution, KernelFamily::Softmax})
        calibration.samples.push_back({{.family = family}, Microseconds(10)});
    calibration.samples.push_back({{.family = KernelFamily::Transpose, .op = "Copy"}, Microseconds(3)});
    const auto graph = test::makeGraph("g (float[1,4,9,9] x) => (y) { a = Conv(x, w) b = Conv(a, w) y = Softmax(b) }",
                                       {{"w", {4, 4, 3, 3}}});
    const auto supportsAllSteps = [](const Graph& /*graph*/, std::span<const Node> /*steps*/) { return true; };

    const auto costs = cpu::estimateHostCosts(*graph, CalibrationFit(calibration), {supportsAllSteps});

    EXPECT_NEAR(costs.nodes[0].estimate->time.count(), 13, 1e-6);
    EXPECT_NEAR(costs.nodes[1].estimate->time.count(), 10, 1e-6);
    EXPECT_NEAR(costs.nodes[2].estimate->time.count(), 13, 1e-6);
}

TEST(CalibrationFitTest, DownsamplesOnlyDenseClusters)
{
    std::vector<KernelSample> samples{{makeMatMulFeatures(1, 64, kCacheResidentBytes), Microseconds(7)}};
    for (int rowCount = 200; rowCount < 300; ++rowCount)
        samples.push_back({makeMatMulFeatures(rowCount, 64, kCacheResidentBytes), Microseconds(rowCount)});
    std::vector<double> times;
    for (const KernelSample& sample : downsampleCalibration(samples))
        times.push_back(sample.time.count());
    EXPECT_THAT(times, testing::ElementsAre(7, 212, 237, 262, 287));
}

TEST(CalibrationFileTest, RoundTripsAllSamples)
{
    const auto path = test::makeScratchPath(".json");
    const auto expected = makeSyntheticCalibration();
    writeCalibration(path, expected, "imagined");

    const auto actual = readCalibration(path);

    EXPECT_FALSE(actual.isRough);
    EXPECT_TRUE(std::ranges::equal(actual.samples, expected.samples, [](const auto& lhs, const auto& rhs) {
        return lhs.features == rhs.features && lhs.time == rhs.time;
    }));
}

TEST(CalibrationFileTest, ReadsVersionOneAndRejectsNegativeTimeAndNewerVersion)
{
    const auto path = test::makeScratchPath(".json");
    const auto writeDocument = [&](int version, int time) {
        writeFileAtomically(
            path, fmt::format(R"({{"format": "placelens-calibration", "version": {}, "machine": "", "rough": true,
            "samples": [{{"family": "softmax", "op": "Softmax", "sizes": [64, 8], "loops": 8, "flops": 64, "transcendentals": 64,
            "activation_bytes": 512, "weight_bytes": 0, "model_weight_bytes": 0, "time_us": {}}}]}})",
                              version, time));
    };
    writeDocument(1, 3);
    EXPECT_EQ(readCalibration(path).samples.at(0).time.count(), 3);
    writeDocument(1, -3);
    EXPECT_THAT(test::captureErrorMessage([&] { readCalibration(path); }),
                HasSubstr(R"("time_us" is -3, and cannot be negative)"));
    writeDocument(2, 3);
    EXPECT_THAT(test::captureErrorMessage([&] { readCalibration(path); }), HasSubstr("version 2"));
}

} // namespace
} // namespace placelens
