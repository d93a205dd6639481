#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/cpu/cpu_options.h"
#include "backends/cpu/simd/targets.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/backends/cpu/exact_results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <random>

namespace placelens::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

/// Generates random convolutions with unaligned sizes, asymmetric padding and an epilogue.
class CpuConvolutionTest : public testing::Test
{
protected:
    void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

    std::int64_t drawInteger(std::int64_t minValue, std::int64_t maxValue)
    {
        return std::uniform_int_distribution(minValue, maxValue)(m_generator);
    }

    std::string drawPadsAttribute(std::int64_t maxPad)
    {
        return fmt::format("pads = [{}, {}, {}, {}]", drawInteger(0, maxPad), drawInteger(0, maxPad),
                           drawInteger(0, maxPad), drawInteger(0, maxPad));
    }

    /// Runs the convolution on each supported instruction set, and returns the kernel names of all runs.
    std::vector<std::string> runConvolution(const Shape& inputShape, const Shape& filterShape,
                                            const std::string& attributes, const cpu::CpuOptions& options = {})
    {
        constexpr std::array kEpilogues{"y = Relu(c)", "s = Sigmoid(c) y = Mul(c, s)", "s = Mul(c, g) y = Tanh(s)"};
        Shape scaleShape(inputShape.size() - 1, 1);
        scaleShape[0] = filterShape[0];
        const std::string text = formatGraphText(
            fmt::format("float[{}] x", fmt::join(inputShape, ",")),
            fmt::format("c = Conv<{}>(x, w, b) {}", attributes, kEpilogues.at(m_runCount++ % kEpilogues.size())));
        SCOPED_TRACE(text);
        const auto graph = makeGraph(text, {{"w", filterShape}, {"b", {filterShape[0]}}, {"g", scaleShape}});
        std::vector<std::string> kernels;
        hwy::SetSupportedTargetsForTest(0);
        for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            kernels.append_range(getKernelNames(runAndVerifyOnCpu(graph, options, 3 * kKernelTolerance)));
        }
        return kernels;
    }

private:
    std::mt19937 m_generator{7};
    std::size_t m_runCount = 0;
};

TEST_F(CpuConvolutionTest, WinogradMatchesOnnxRuntime)
{
    for (int iteration = 0; iteration < 9; ++iteration) {
        const std::int64_t channels = drawInteger(16, 41);
        EXPECT_THAT(runConvolution({drawInteger(1, 3), channels, drawInteger(17, 33), drawInteger(17, 33)},
                                   {drawInteger(32, 90), channels, 3, 3}, drawPadsAttribute(3), {.usesWinograd = true}),
                    testing::Each("cpu:winograd"));
    }
}

TEST_F(CpuConvolutionTest, DepthwiseAndSmallGroupMatchOnnxRuntime)
{
    for (int iteration = 0; iteration < 16; ++iteration) {
        const bool isDepthwise = iteration % 2 == 0;
        const std::int64_t groupCount = isDepthwise ? drawInteger(8, 170) : drawInteger(2, 21);
        const std::int64_t groupInputChannels = isDepthwise ? 1 : drawInteger(1, 9);
        const std::int64_t groupOutputChannels = isDepthwise ? 1 : 4 * drawInteger(1, 2);
        const std::string attributes =
            fmt::format("group = {}, strides = [{}, {}], dilations = [{}, {}], {}", groupCount, drawInteger(1, 2),
                        drawInteger(1, 3), drawInteger(1, 2), drawInteger(1, 2), drawPadsAttribute(6));
        const auto kernels = runConvolution(
            {drawInteger(1, 2), groupCount * groupInputChannels, drawInteger(9, 14), drawInteger(9, 30)},
            {groupCount * groupOutputChannels, groupInputChannels, drawInteger(1, 5), drawInteger(2, 5)}, attributes);
        if (isDepthwise) {
            EXPECT_THAT(kernels, Contains("cpu:narrow_convolution"));
        }
    }
    EXPECT_THAT(runConvolution({2, 19, 131}, {19, 1, 7}, "group = 19, pads = [6, 0]"),
                Contains("cpu:narrow_convolution"));
}

TEST_F(CpuConvolutionTest, SmallPointwiseMatchesOnnxRuntime)
{
    for (int iteration = 0; iteration < 6; ++iteration) {
        const std::int64_t channels = drawInteger(3, 70);
        EXPECT_THAT(runConvolution({drawInteger(1, 2), channels, drawInteger(1, 5), drawInteger(1, 6)},
                                   {drawInteger(1, 130), channels, 1, 1}, "group = 1"),
                    testing::Each("cpu:gemm"));
    }
}

TEST(Im2colTest, LongSumsMatchOnnxRuntime)
{
    const auto graph =
        makeGraph(formatGraphText("float[2,11000,6,9] x",
                                  "y = Conv<group = 2, strides = [1,2], dilations = [2,1], pads = [1,2,0,1]>(x, w, b)"),
                  {{"w", {14, 5500, 2, 3}}, {"b", {14}}});
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph)), ElementsAre("cpu:im2col"));
}

TEST(WinogradTest, DefaultConvolutionConfinesOutlierToItsWindow)
{
    for (const double outlier : {1e8, kNan}) {
        const Tensor inputShape = generateTensor({1, 16, 18, 18}, [&](std::int64_t i) { return i == 0 ? outlier : 0; });
        const Tensor expected = generateTensor({32, 256}, [&](std::int64_t i) { return i % 256 == 0 ? outlier : 0; });
        expectOutput(defineConstant("w", {32, 16, 3, 3}, 1) + "y = Conv(x, w)", {inputShape}, expected.toDoubles(),
                     {0, 0});
    }
}

TEST(WinogradTest, CostFeaturesDependOnWinogradOption)
{
    const auto graph = makeGraph(formatGraphText("float[1,16,18,18] x", "y = Conv(x, w)"), {{"w", {32, 16, 3, 3}}});
    const auto getFamily = [&](const cpu::CpuOptions& options) {
        return cpu::computeHostCostFeatures(*graph, graph->nodes, "", cpu::getHostKernels(options), {}).value().family;
    };
    EXPECT_EQ(getFamily({}), KernelFamily::Convolution);
    EXPECT_EQ(getFamily({.usesWinograd = true}), KernelFamily::WinogradConvolution);
}

TEST(WinogradTest, RunReportsErrorAgainstDirectConvolution)
{
    const auto graph = makeGraph(formatGraphText("float[1,16,18,18] x", "y = Conv(x, w)"), {{"w", {32, 16, 3, 3}}});
    EXPECT_FALSE(runAndVerifyOnCpu(graph).errorAgainstF32);
    EXPECT_THAT(runAndVerifyOnCpu(graph, {.usesWinograd = true}, 3 * kKernelTolerance).errorAgainstF32,
                testing::Optional(testing::AllOf(testing::Gt(0), testing::Lt(3 * kKernelTolerance))));
}

TEST(CpuQuantizedConvolutionTest, DoesNotUseWinograd)
{
    const auto graph =
        makeGraph(formatGraphText("uint8[1,16,20,20] q",
                                  "s = Constant<value_float = 0.1>() x = DequantizeLinear(q, s) y = Conv(x, w)"),
                  {{"w", {32, 16, 3, 3}}});
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {.usesWinograd = true})),
                testing::Not(Contains("cpu:winograd")));
}

TEST(CpuChannelShuffleTest, LowersToOneCopyInEitherLayout)
{
    for (const int groupCount : {2, 3}) {
        const std::string shuffle = fmt::format(R"(
            grouped = Constant<value_ints = [2, {}, -1, 5, 7]>()  merged = Constant<value_ints = [2, 78, 5, 7]>()
            r = Reshape(p, grouped)  t = Transpose<perm = [0,2,1,3,4]>(r)  y = Reshape(t, merged))",
                                                groupCount);
        for (const std::string producer : {"p = Relu(x)", "p = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(x)"}) {
            const auto graph = makeGraph(formatGraphText("float[2,78,5,7] x", producer + shuffle));
            EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {}, 0)), ElementsAre(testing::_, "cpu:copy"))
                << producer;
        }
    }
}

} // namespace
} // namespace placelens::test
