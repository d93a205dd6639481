#include "core/base/files.h"
#include "core/base/text.h"
#include "tests/conformance/node_case.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

namespace placelens::test {
namespace {

using CaseResults = std::map<std::string, CaseResult>;

/// The ops that must have an f32 case that runs on a native cpu kernel, in both CaseForms.
constexpr std::string_view kNativeOps =
    "Abs Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Div Dropout DynamicQuantizeLinear Elu Erf "
    "Exp Flatten Gather GatherElements Gelu Gemm GlobalAveragePool GlobalMaxPool GroupNormalization HardSigmoid "
    "HardSwish Identity InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax MatMul Max MaxPool Min "
    "Mish Mul Neg PRelu Pow QuantizeLinear RMSNormalization Reciprocal Relu Round Sigmoid Softmax Softplus Split Sqrt "
    "Sub Sum Swish Tanh Transpose";

/// These cases expect a fractional output size. PlaceLens rounds the size, as ONNX Runtime and PyTorch do.
constexpr std::array<std::string_view, 2> kKnownDifferences{"test_resize_downsample_scales_cubic_align_corners",
                                                            "test_resize_downsample_scales_linear_align_corners"};

/// Returns the case names in expected_rejections.txt that apply to `form`. An entry without a form applies to both.
std::set<std::string> readExpectedRejections(CaseForm form)
{
    const std::string text = readTextFile(EXPECTED_REJECTIONS);
    std::set<std::string> names;
    for (const std::string_view line : splitAndTrim(text, '\n')) {
        const std::vector<std::string_view> fields = splitAndTrim(line, ' ');
        if (line.starts_with("test_") &&
            (fields.size() == 1 || fields[1] == (form == CaseForm::Original ? "as-written" : "with-weights")))
            names.emplace(fields[0]);
    }
    return names;
}

/// Runs all cases in `form`. Prints the reason for each case that does not pass, and the count for each status.
CaseResults runAllCases(CaseForm form)
{
    CaseResults results;
    for (const auto& caseDirectory : std::filesystem::directory_iterator(ONNX_NODE_TESTS))
        results[caseDirectory.path().filename()] = runNodeCase(caseDirectory, form);

    std::set<std::string> expectedRejections = readExpectedRejections(form);
    std::map<CaseStatus, std::ptrdiff_t> counts;
    for (const auto& [name, result] : results) {
        ++counts[result.status];
        EXPECT_EQ(result.status == CaseStatus::Failed, std::ranges::contains(kKnownDifferences, name))
            << name << ": " << result.reason;
        EXPECT_EQ(result.status == CaseStatus::Rejected, expectedRejections.erase(name) > 0) << name;
        EXPECT_FALSE(result.status == CaseStatus::RoundingError && result.isNative) << name << ": " << result.reason;
        if (result.status != CaseStatus::Passed)
            fmt::print("{}: {}\n", name, escapeUnprintable(result.reason));
    }
    fmt::print("Of {} cases, {} pass, {} are rejected, {} are random, {} differ by rounding and {} fail.\n",
               results.size(), counts[CaseStatus::Passed], counts[CaseStatus::Rejected],
               counts[CaseStatus::Nondeterministic], counts[CaseStatus::RoundingError], counts[CaseStatus::Failed]);
    EXPECT_THAT(expectedRejections, testing::IsEmpty()) << "These cases were not run.";
    return results;
}

/// Returns the f32 cases that fall back to the reference backend although other cases of the same op run natively.
std::vector<std::string> findReferenceFallbackCases(const CaseResults& results)
{
    std::set<std::string> nativeOps;
    std::size_t nativeCount = 0;
    for (const CaseResult& result : results | std::views::values) {
        if (result.isNative && !result.f32OpType.empty()) {
            nativeOps.insert(result.f32OpType);
            ++nativeCount;
        }
    }
    EXPECT_THAT(nativeOps, testing::IsSupersetOf(splitAndTrim(kNativeOps, ' ')));
    std::vector<std::string> fallbackCases;
    for (const auto& [name, result] : results) {
        if (!result.isNative && nativeOps.contains(result.f32OpType))
            fallbackCases.push_back(name);
    }
    fmt::print("Of the {} f32 cases of the cpu backend's {} ops, {} run natively.\n",
               nativeCount + fallbackCases.size(), nativeOps.size(), nativeCount);
    return fallbackCases;
}

TEST(ConformanceTest, OriginalNodeTestsPassOrAreRejected)
{
    findReferenceFallbackCases(runAllCases(CaseForm::Original));
}

TEST(ConformanceTest, NodeTestsWithInitializersPassOrAreRejectedAndRunNatively)
{
    EXPECT_THAT(findReferenceFallbackCases(runAllCases(CaseForm::WithInitializers)), testing::IsEmpty());
}

} // namespace
} // namespace placelens::test
