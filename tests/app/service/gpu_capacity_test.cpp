#include "app/service/export.h"
#include "app/service/workspace.h"
#include "backends/runtime/gpu_device.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr std::int64_t kGibibyte = std::int64_t{1} << 30;

/// A chain of MatMuls with 1 GiB of weights each. The weights are constants that are never computed.
Request makeGibibyteChainRequest(int matMulCount, std::string target = "nvidia-t4")
{
    std::string nodes;
    for (int index = 0; index < matMulCount; ++index)
        nodes += fmt::format("w{0} = ConstantOfShape(shape) t{1} = MatMul(t{0}, w{0}) ", index, index + 1);
    return {
        .model = writeModel(fmt::format(
            "g (float[n,16384] t0) => (float[] t{}) <int64[2] shape = {{16384, 16384}}> {{ {} }}", matMulCount, nodes)),
        .target = std::move(target),
        .dims = {{"n", 128}}};
}

Report placeInNewWorkspace(const Request& request)
{
    return Workspace().placeModel(request, ignoreProgress).report;
}

TEST(GpuCapacityTest, EveryPolicyFitsAndExplainsTheLimit)
{
    Request request = makeGibibyteChainRequest(30);
    for (const Policy policy : {Policy::Optimal, Policy::Qualifying, Policy::Faster}) {
        request.policy = policy;
        const Report report = placeInNewWorkspace(request);
        EXPECT_EQ(report.memory.back().weightBytes, 14 * kGibibyte); // The activations need part of the 15th.
        EXPECT_THAT(report.assumptions.front(), AllOf(HasSubstr("16 ops"), HasSubstr("capacity of 15.0 GiB")));
        EXPECT_THAT(report.ops, Contains(testing::Field(&OpRow::reason, HasSubstr("memory capacity"))).Times(16));
    }
}

TEST(GpuCapacityTest, ModelThatFitsIsNotLimited)
{
    for (const Request& request : {makeGibibyteChainRequest(14), makeGibibyteChainRequest(14, "mali-g710")}) {
        const Report report = placeInNewWorkspace(request);
        EXPECT_EQ(report.memory.back().weightBytes, 14 * kGibibyte);
        EXPECT_THAT(report.assumptions, Not(Contains(HasSubstr("capacity"))));
    }
}

TEST(GpuCapacityTest, LowerOfBudgetAndCapacityApplies)
{
    Request request = makeGibibyteChainRequest(30);
    request.memoryBudget = {kGpu, 100 * kGibibyte};
    EXPECT_EQ(placeInNewWorkspace(request).memory.back().weightBytes, 14 * kGibibyte);
    request.memoryBudget = {kGpu, 4 * kGibibyte};
    EXPECT_EQ(placeInNewWorkspace(request).memory.back().weightBytes, 3 * kGibibyte);
}

TEST(GpuCapacityTest, WorkloadAndSweepFitAtEachShape)
{
    // At n = 32768 a MatMul's input and output take 2 GiB each, which leaves 11 GiB for weights.
    Request request = makeGibibyteChainRequest(30);
    const Sweep sweep = Workspace().runSweep(request, "n", {128, 32768}, ignoreProgress);
    EXPECT_EQ(sweep.points[0].acceleratedOpCount, 14);
    EXPECT_EQ(sweep.points[1].acceleratedOpCount, 11);
    request.workload = {{100, {{"n", 128}}}, {1, {{"n", 32768}}}};
    EXPECT_EQ(placeInNewWorkspace(request).memory.back().weightBytes, 11 * kGibibyte);
}

TEST(GpuCapacityTest, PinsThatExceedCapacityAreRejected)
{
    Request request = makeGibibyteChainRequest(30);
    request.pins = {{"type:MatMul", kGpu}};
    EXPECT_THAT(captureErrorMessage([&] { placeInNewWorkspace(request); }),
                AllOf(HasSubstr("need 30.0 GiB"), HasSubstr("capacity is 15.0 GiB")));
}

TEST(GpuCapacityTest, PlanSavedWithoutACapacityStillOpens)
{
    Json target = readJsonFile(getResourceDirectory() / "targets" / "nvidia-t4.json");
    Request request = makeGibibyteChainRequest(30, makeScratchPath(".json"));
    request.pins = {{"type:MatMul", kGpu}};
    const std::string targetWithCapacity = target.dump();
    target["gpu"].erase("memory_bytes");
    writeFileAtomically(request.target, target.dump());
    const auto file = makeScratchPath(".json");
    exportPlacement(Workspace().placeModel(request, ignoreProgress), {.format = "json", .path = file});

    writeFileAtomically(request.target, targetWithCapacity);
    const Report report = Workspace().openFile(file, {}, ignoreProgress).report;
    EXPECT_EQ(report.memory.back().weightBytes, 30 * kGibibyte);
    EXPECT_EQ(report.request.pins, request.pins);
    EXPECT_THAT(report.assumptions.front(), HasSubstr("does not fit"));
}

} // namespace
} // namespace placelens::test
