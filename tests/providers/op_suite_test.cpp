#include "app/service/provider_registry.h"
#include "app/service/target.h"
#include "app/service/workspace.h"
#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/opencl/programs.h"
#include "backends/opencl/tuning/local_setup.h"
#include "backends/runtime/calibration_store.h"
#include "core/base/error.h"
#include "tests/providers/op_cases.h"
#include "tests/support/fake_provider.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

namespace placelens::test {
namespace {

using CaseNames = std::set<std::string_view>;

/// A target of the provider `provider`, and the expected result of each case on it.
struct SuiteTarget
{
    std::string provider;
    std::string target;
    std::string device;
    std::string kernelPrefix;
    CaseNames supportedCases; // Must run on `device`, in a kernel whose name starts with `kernelPrefix`.
    CaseNames fallbackCases;  // Must be legal on `device`, but may run in another provider's kernel.
};

CaseNames listCasesExcept(const CaseNames& excludedCases)
{
    CaseNames names;
    for (const OpCase& opCase : getOpCases()) {
        if (!excludedCases.contains(opCase.name))
            names.insert(opCase.name);
    }
    return names;
}

std::vector<SuiteTarget> listSuiteTargets()
{
    return {
        // The CPU rejects no op: it falls back to ONNX Runtime.
        {"cpu", "cpu", "cpu", "cpu:", listCasesExcept({"AddInt64", "Det"}), {"AddInt64", "Det"}},
        {"opencl", "opencl", "gpu", "opencl:", listCasesExcept({"LSTM", "Det"})},
        // The vendor's runtime has an LSTM, which the emulation runs in the CPU's kernel.
        {"gpu_model", "nvidia-t4", "gpu", "opencl:", listCasesExcept({"LSTM", "Det"}), {"LSTM"}},
        {"ibm_z", "z17", "nnpa", "nnpa:",
         listCasesExcept({"AddBroadcast", "AddInt64", "ConvDepthwise", "LayerNormalization", "ReduceSum", "Transpose",
                          "Concat", "Gather", "Det"})},
        {"fake", writeFakeTarget(), "npu", "npu:", {"Add", "MulConstant", "Sub", "Relu"}},
    };
}

/// The policy `qualifying` needs an estimate for each op but ignores its value, so one sample per family suffices.
void storeMinimalCalibrations(const SuiteTarget& suiteTarget)
{
    Calibration calibration;
    for (int family = 0; family <= static_cast<int>(KernelFamily::Reference); ++family)
        calibration.samples.push_back({{.family = static_cast<KernelFamily>(family), .sizes = {8}}, Microseconds(1)});
    CalibrationStore(cpu::describeMachine({.threadCount = 1})).save(calibration);
    if (suiteTarget.provider == "opencl") {
        std::vector<std::string> notices;
        const std::string tiles = opencl::describeTiles(opencl::makeLocalGpuSetup("", notices));
        CalibrationStore(fmt::format("{}, {}", opencl::getDeviceIdentity(), tiles)).save(calibration);
    }
}

void checkSuiteOp(const SuiteTarget& suiteTarget, std::string_view caseName, const OpRow& op)
{
    const Device device(suiteTarget.device);
    const auto option = std::ranges::find(op.deviceOptions, device, &OpRow::DeviceOption::device);
    ASSERT_NE(option, op.deviceOptions.end());
    const bool isFallbackCase = suiteTarget.fallbackCases.contains(caseName);
    if (!option->rejectionReason.empty()) {
        EXPECT_FALSE(suiteTarget.supportedCases.contains(caseName) || isFallbackCase) << option->rejectionReason;
        EXPECT_EQ(toString(op.device), "cpu");
        return;
    }
    EXPECT_EQ(toString(op.device), suiteTarget.device) << op.reason;
    if (!isFallbackCase) {
        EXPECT_THAT(op.kernel, testing::StartsWith(suiteTarget.kernelPrefix));
    }
}

void runSuiteCase(Workspace& workspace, const SuiteTarget& suiteTarget, const OpCase& opCase)
{
    const Request request{.model = writeModel(opCase.graphText, opCase.weights),
                          .target = suiteTarget.target,
                          .policy = Policy::Qualifying,
                          .providerOptions = {{"threads", 1}},
                          .run = {.repeatCount = 1, .verify = true}};
    const Placement placement = workspace.runModel(request, ignoreProgress);
    EXPECT_EQ(placement.target->getProviders().back().descriptor->name, suiteTarget.provider);
    EXPECT_TRUE(placement.report.verification.value().passed) << placement.report.verification->explanation;
    ASSERT_EQ(placement.report.ops.size(), 1U);
    checkSuiteOp(suiteTarget, opCase.name, placement.report.ops.front());
}

/// The parameter is the name of a registered provider, so a new provider fails until it has a SuiteTarget.
class OpSuiteTest : public testing::TestWithParam<std::string>
{
};

TEST_P(OpSuiteTest, EachCaseRunsOnTheDeviceOrIsRejectedWithReason)
{
    const std::vector<SuiteTarget> suiteTargets = listSuiteTargets();
    const auto suiteTarget = std::ranges::find(suiteTargets, GetParam(), &SuiteTarget::provider);
    ASSERT_NE(suiteTarget, suiteTargets.end()) << "listSuiteTargets() has no target of the provider " << GetParam();
    for (const CaseNames& names : {suiteTarget->supportedCases, suiteTarget->fallbackCases})
        EXPECT_THAT(names, testing::IsSubsetOf(listCasesExcept({})));

    storeMinimalCalibrations(*suiteTarget);
    Workspace workspace([](const Request& request, const ProgressCallback& /*progress*/) {
        throw Error("the target {} needs a calibration that storeMinimalCalibrations() omits.", request.target);
    });
    for (const OpCase& opCase : getOpCases()) {
        SCOPED_TRACE(opCase.name);
        EXPECT_NO_THROW(runSuiteCase(workspace, *suiteTarget, opCase));
    }
}

std::vector<std::string> listExecutingProviders()
{
    std::vector<std::string> names;
    for (const ProviderDescriptor& descriptor : getProviders()) {
        if (descriptor.createProvider)
            names.emplace_back(descriptor.name);
    }
    return names;
}

// InitGoogleTest() evaluates the values, after main() has registered the fake provider.
INSTANTIATE_TEST_SUITE_P(Providers, OpSuiteTest, testing::ValuesIn(listExecutingProviders()),
                         [](const testing::TestParamInfo<std::string>& parameter) { return parameter.param; });

} // namespace
} // namespace placelens::test
