#include "app/service/catalog.h"
#include "app/service/export.h"
#include "app/service/provider_registry.h"
#include "app/service/workspace.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/report/comparison.h"
#include "core/report/conditions.h"
#include "core/report/terminal_report.h"
#include "tests/support/errors.h"
#include "tests/support/fake_provider.h"
#include "tests/support/models.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

// The NodeIds in writeFakeModel().
constexpr NodeId kAddNode = 0;
constexpr NodeId kReluNode = 1;
constexpr NodeId kMulNode = 2;
constexpr NodeId kSoftmaxNode = 3;
constexpr NodeId kSubNode = 4;

std::vector<std::string> listOpDevices(const Report& report)
{
    std::vector<std::string> devices(report.ops.size());
    std::ranges::transform(report.ops, devices.begin(), [](const OpRow& row) { return toString(row.device); });
    return devices;
}

std::string formatOpDetails(const OpRow& row)
{
    std::string text;
    for (const DetailField& field : describeProviderDetails(row))
        text += fmt::format("{}: {}", field.label, field.text);
    return text;
}

/// The expected times follow from the costs in fake_provider.h.
class FakeProviderTest : public testing::Test
{
protected:
    Report placeModel() { return workspace.placeModel(request, ignoreProgress).report; }
    void selectEcoMode() { request.providerOptions[std::string(kNpuModeOption)] = "eco"; }

    Workspace workspace;
    Request request{.model = writeFakeModel(), .target = writeFakeTarget(), .run = {.repeatCount = 1, .verify = true}};
};

TEST_F(FakeProviderTest, OptimalPlanWeighsFusionRejectionAndTransfers)
{
    const Report report = placeModel();
    EXPECT_EQ(report.targetName, "fake-npu");
    EXPECT_THAT(report.devices, ElementsAre(Device::Cpu, kNpu));
    EXPECT_THAT(listOpDevices(report), ElementsAre("npu", "npu", "npu", "cpu", "cpu"));
    EXPECT_EQ(report.ops[kAddNode].fusionPattern, "Add + Relu");
    EXPECT_EQ(report.ops[kReluNode].fusedInto, kAddNode);
    EXPECT_EQ(report.ops[kSoftmaxNode].deviceOptions.at(1).rejectionReason, "The NPU has no Softmax");

    std::vector<std::string> transfers;
    transfers.reserve(report.transfers.size());
    for (const TransferRow& row : report.transfers)
        transfers.push_back(fmt::format("{} to {}, {}", row.tensorName, toString(row.to), row.layout));
    EXPECT_THAT(transfers, ElementsAre("a to npu, reversed", "b to npu, reversed", "m to cpu, reversed"));
}

TEST_F(FakeProviderTest, EstimatesEachPolicyAndTheCostOfTheRejection)
{
    const Report report = placeModel();
    EXPECT_DOUBLE_EQ(report.total.estimatedTime.count(), 3 * 5 + 2 * 2 + 2 * 10);

    std::map<std::string, double> totalsByPolicy;
    for (const Baseline& baseline : report.baselines)
        totalsByPolicy[toString(baseline.policy)] = baseline.estimatedTime.count();
    EXPECT_THAT(totalsByPolicy,
                UnorderedElementsAre(Pair("optimal", 39), Pair("cpu", 50), Pair("qualifying", 41), Pair("faster", 41)));

    // With a Softmax, the NPU would run the model as four ops and three transfers.
    const auto finding = std::ranges::find(report.findings, Finding::Kind::MissedOpportunity, &Finding::kind);
    ASSERT_NE(finding, report.findings.end());
    EXPECT_THAT(finding->nodes, ElementsAre(kSoftmaxNode));
    EXPECT_EQ(finding->remedy, "Use an element-wise op.");
    EXPECT_NEAR(finding->potentialSaving.value().count(), 39 - (4 * 2 + 3 * 5), 1e-6);
}

TEST_F(FakeProviderTest, PinsMoveOpsAndSplitTheFusion)
{
    request.pins = {parsePin("add=cpu"), parsePin("sub=npu")};
    const Report report = placeModel();
    EXPECT_THAT(listOpDevices(report), ElementsAre("cpu", "npu", "npu", "cpu", "npu"));
    EXPECT_TRUE(report.ops[kReluNode].isAnchor());
    EXPECT_DOUBLE_EQ(report.total.estimatedTime.count(), 4 * 5 + 3 * 2 + 2 * 10);
}

TEST_F(FakeProviderTest, PinOfRejectedOpFailsWithTheProvidersReason)
{
    request.pins = {parsePin("softmax=npu")};
    EXPECT_THAT(captureErrorMessage([&] { placeModel(); }), HasSubstr("The NPU has no Softmax"));
}

TEST_F(FakeProviderTest, OptionChangesCostsAndDetails)
{
    EXPECT_EQ(formatOpDetails(placeModel().ops[kMulNode]), "NPU schedule: slot 1 in fast mode");
    selectEcoMode();
    const Report report = placeModel();
    EXPECT_DOUBLE_EQ(report.total.estimatedTime.count(), 3 * 5 + 2 * 4 + 2 * 10);
    EXPECT_EQ(formatOpDetails(report.ops[kMulNode]), "NPU schedule: slot 1 in eco mode");
    EXPECT_THAT(formatOpDetails(report.ops[kSubNode]), IsEmpty());
}

TEST_F(FakeProviderTest, OnlyAnotherTargetReportsTheOptionAsUnused)
{
    selectEcoMode();
    EXPECT_THAT(placeModel().assumptions, testing::Not(Contains(HasSubstr("NPU mode"))));
    request.target = "z16";
    EXPECT_THAT(placeModel().assumptions, Contains("The NPU mode eco is not used, since z16 has no NPU."));
}

TEST_F(FakeProviderTest, TargetKeysAreValidOnlyForTheProvidersKind)
{
    const auto path = makeScratchPath(".json");
    writeFileAtomically(
        path, R"({"format": "placelens-target", "version": 1, "name": "x", "kind": "this-machine", "npu_op_us": 2})");
    EXPECT_THAT(captureErrorMessage([&] { loadTarget(path); }),
                HasSubstr(R"("npu_op_us" is only for the kind "fake")"));
}

TEST_F(FakeProviderTest, RunUsesTheProvidersKernelsAndPassesVerification)
{
    request.policy = Policy::Qualifying;
    const Report report = workspace.runModel(request, ignoreProgress).report;
    EXPECT_TRUE(report.verification.value().passed) << report.verification->explanation;
    EXPECT_EQ(report.timeKind, TimeKind::Emulated);
    EXPECT_EQ(report.ops[kAddNode].kernel, "npu:Add + Relu");
    EXPECT_EQ(report.ops[kMulNode].kernel, "npu:Mul");
    EXPECT_THAT(report.ops[kSoftmaxNode].kernel, testing::StartsWith("cpu:"));
    EXPECT_EQ(report.ops[kSubNode].kernel, "npu:Sub");
    EXPECT_EQ(std::ranges::count_if(report.transfers, [](const TransferRow& row) { return row.time.has_value(); }), 5);
}

TEST_F(FakeProviderTest, VerificationLocatesDefectiveKernel)
{
    request.pins = {parsePin("add=cpu"), parsePin("relu=cpu"), parsePin("sub=npu")};
    EXPECT_TRUE(workspace.runModel(request, ignoreProgress).report.verification.value().passed);

    request.target = writeFakeTarget(1);
    const Verification verification = workspace.runModel(request, ignoreProgress).report.verification.value();
    EXPECT_FALSE(verification.passed);
    EXPECT_EQ(verification.firstMismatchedOp, kSubNode);
}

TEST_F(FakeProviderTest, TerminalReportShowsDeviceTransfersAndRejection)
{
    EXPECT_THAT(renderReport(placeModel(), true),
                AllOf(HasSubstr("on fake-npu, policy optimal"), ContainsRegex("Add \\+ Relu +add +npu +2\\.00 µs"),
                      ContainsRegex("\\(transfer\\) +a +→ npu +5\\.00 µs"),
                      ContainsRegex("softmax +cpu +10\\.0 µs[^\n]*The NPU has no Softmax"), HasSubstr("39.0 µs")));
}

TEST_F(FakeProviderTest, ExportsInTheProvidersFormat)
{
    const auto path = makeScratchPath(".npu");
    exportPlacement(workspace.placeModel(request, ignoreProgress),
                    {.format = std::string(inferExportFormat(path)), .path = path});
    EXPECT_EQ(readFile(path), "# NPU schedule\n"
                              "add: npu, slot 0 in fast mode\n"
                              "relu: npu\n"
                              "mul: npu, slot 1 in fast mode\n"
                              "softmax: cpu\n"
                              "sub: cpu\n");
}

TEST_F(FakeProviderTest, SavedRunReopensWithOptionPinsAndDetails)
{
    selectEcoMode();
    request.pins = {parsePin("sub=npu")};
    const auto path = makeScratchPath(".json");
    exportPlacement(workspace.runModel(request, ignoreProgress), {.path = path});

    // The report has times, so its rows are read from the file and not recomputed.
    const Report report = Workspace().openFile(path, {}, ignoreProgress).report;
    EXPECT_EQ(report.timeKind, TimeKind::Emulated);
    EXPECT_EQ(report.request.providerOptions, request.providerOptions);
    EXPECT_EQ(report.request.pins, request.pins);
    EXPECT_THAT(listOpDevices(report), ElementsAre("npu", "npu", "npu", "cpu", "npu"));
    EXPECT_EQ(report.ops[kSubNode].kernel, "npu:Sub");
    EXPECT_EQ(formatOpDetails(report.ops[kSubNode]), "NPU schedule: slot 2 in eco mode");
    EXPECT_EQ(report.transfers.at(0).layout, "reversed");

    const auto memory = std::ranges::find(report.memory, kNpu, &DeviceMemory::device);
    ASSERT_NE(memory, report.memory.end());
    EXPECT_TRUE(memory->isDedicated);
}

TEST_F(FakeProviderTest, ComparisonShowsMovedOp)
{
    const Report before = placeModel();
    request.pins = {parsePin("sub=npu")};
    const Comparison comparison = compareReports(before, placeModel(), listOptionSpecs());
    EXPECT_THAT(comparison.mismatches, IsEmpty());
    EXPECT_EQ(comparison.movedOpCount, 1U);
    EXPECT_EQ(comparison.ops.at(0).name, "sub");
    EXPECT_EQ(comparison.ops.at(0).describeDevices(), "cpu → npu");
    EXPECT_DOUBLE_EQ(comparison.total.getDifference().value().count(), 2 * 5 + 2 - 10);
}

TEST_F(FakeProviderTest, ComparisonReportsChangedOption)
{
    const Report before = placeModel();
    selectEcoMode();
    EXPECT_THAT(compareReports(before, placeModel(), listOptionSpecs()).mismatches,
                ElementsAre("The NPU modes differ: 'fast' and 'eco'."));
}

TEST_F(FakeProviderTest, ProviderRuntimeReplacesExecutor)
{
    Json target = readJsonFile(request.target);
    target["npu_runtime"] = true;
    writeFileAtomically(request.target, dumpJson(target));

    const Report report = workspace.runModel(request, ignoreProgress).report;
    EXPECT_EQ(report.timeKind, TimeKind::Measured);
    EXPECT_EQ(findCondition(report, condition::kRuntime), "npu-runtime");
    EXPECT_EQ(report.ops[kSoftmaxNode].kernel, "npu-runtime:op");
    EXPECT_EQ(report.total.unattributedTime, Microseconds(100 - 4 * 7)); // Add + Relu is one op.
}

} // namespace
} // namespace placelens::test
