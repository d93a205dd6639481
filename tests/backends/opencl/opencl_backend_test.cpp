#include "backends/opencl/devices.h"
#include "backends/opencl/gpu_plan.h"
#include "backends/opencl/queue.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/gpu_device.h"
#include "core/base/files.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/errors.h"
#include "tests/support/executors.h"

#include <gmock/gmock.h>

#include <random>

namespace placelens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

opencl::GpuSetup makeTestGpuSetup(std::string_view tuning = opencl::kDefaultTuningTargetName)
{
    std::vector<std::string> notices;
    return {&opencl::getTuningTarget(tuning, notices), opencl::requireDevice().limits};
}

/// Runs `graph` on the device, verifies it against ONNX Runtime, and returns the kernel names, excluding views.
std::vector<std::string> runOnDevice(const std::shared_ptr<const Graph>& graph, const opencl::GpuSetup& setup,
                                     double tolerance = kKernelTolerance)
{
    const opencl::GpuPlan gpuPlan(*graph, opencl::Lowering(*graph, setup));
    const Profile profile =
        makeExecutor(graph, {}, setup).profilePlan(gpuPlan.plan, {.repeatCount = 1, .verify = true}, ignoreProgress);
    EXPECT_LE(profile.verification->error, tolerance);
    std::vector<std::string> kernels;
    for (const FusedOpProfile& fusedOp : profile.fusedOps) {
        if (fusedOp.kernel != "opencl:view") {
            kernels.push_back(fusedOp.kernel);
            EXPECT_GT(fusedOp.time.median.count(), 0);
        }
    }
    return kernels;
}

TEST(OpenClBackendTest, FusesEpiloguesIntoEveryKindOfConvolution)
{
    const auto graph = makeGraph(formatGraphText("float[2,6,9,11] x", R"(
        grouped = Conv<group = 2, pads = [1,2,1,2], dilations = [1,2]>(x, w, b)
        variance = Abs(b)  normal = BatchNormalization<epsilon = 0.5>(grouped, b, b, b, variance)
        residual = Add(normal, x)  rectified = Relu(residual)
        depthwise = Conv<group = 6, strides = [2,2]>(rectified, d)  gated = HardSwish(depthwise)
        y = Conv(gated, p))"),
                                 {{"w", {6, 3, 3, 3}}, {"b", {6}}, {"d", {12, 1, 3, 3}}, {"p", {5, 12, 1, 1}}});
    EXPECT_THAT(runOnDevice(graph, makeTestGpuSetup()),
                ElementsAre("opencl:unfold + gemm", "opencl:window", "opencl:gemm"));
}

TEST(OpenClBackendTest, ReadsWeightsAndActivationsAsImagesWithMaliTuning)
{
    const auto graph = makeGraph(formatGraphText("float[3,13,20] x", R"(
        projected = MatMul(x, w)  biased = Add(projected, b)
        transposed = Transpose<perm = [0,2,1]>(biased)  y = MatMul(x, transposed))"),
                                 {{"w", {20, 20}}, {"b", {20}}});
    EXPECT_THAT(runOnDevice(graph, makeTestGpuSetup("MALI_G710")),
                ElementsAre("opencl:gemm:image", "opencl:gemm:image"));
}

TEST(OpenClBackendTest, AppliesEpilogueAfterSplitKGemm)
{
    const auto graph =
        makeGraph(formatGraphText("float[1100,5] x", "p = Gemm<transA = 1, beta = 0.5>(x, w, b)  y = Tanh(p)"),
                  {{"w", {1100, 3}}, {"b", {5, 1}}});
    EXPECT_THAT(runOnDevice(graph, makeTestGpuSetup("INTEL_GPU"), 1e-4), ElementsAre("opencl:gemm + gemm_sum"));
}

TEST(OpenClBackendTest, UsesFloat16StorageAndMultiLaneRowsWithGpuLimits)
{
    const auto graph = makeGraph(formatGraphText("float[5,70] x", R"(
        h = Cast<to = 10>(x)  hw = Cast<to = 10>(w)  hb = Cast<to = 10>(b)
        p = MatMul(h, hw)  biased = Add(p, hb)  normal = LayerNormalization(biased, hb, hb)
        soft = Softmax(normal)  axes = Constant<value_ints = [1]>()  top = ReduceMax(soft, axes)
        scaled = Div(soft, top)  y = Cast<to = 1>(scaled))"),
                                 {{"w", {70, 301}}, {"b", {301}}});
    opencl::GpuSetup setup = makeTestGpuSetup();
    setup.limits.isCpu = false;
    EXPECT_THAT(runOnDevice(graph, setup, 5e-3),
                ElementsAre("opencl:map", "opencl:gemm", "opencl:normalize", "opencl:softmax", "opencl:reduce",
                            "opencl:map", "opencl:map"));
}

TEST(OpenClBackendTest, PreservesExactQuotient)
{
    const auto graph = makeGraph(formatGraphText("float[64,64] a, float[64,64] b", R"(
        k = Constant<value_float = 40.0>()  half = Constant<value_float = 0.5>()
        s = Mul(a, k)  t = Mul(b, k)  quotient = Floor(s)  f = Floor(t)  divisor = Add(f, half)
        p = Mul(quotient, divisor)  q = Div(p, divisor)  y = Floor(q))"));
    EXPECT_THAT(runOnDevice(graph, makeTestGpuSetup(), 0), testing::Each("opencl:map"));
}

TEST(OpenClBackendTest, RandomMixedPlacementsOfSamplesMatchOnnxRuntime)
{
    std::mt19937 generator(6);
    const opencl::GpuSetup setup = makeTestGpuSetup();
    for (const auto& [name, dims] : std::map<std::string, DimBindings>{
             {"encoder", {{"batch", 2}, {"seq", 7}}}, {"cnn", {}}, {"fraud-lstm", {{"batch", 3}}}}) {
        const auto graph = loadGraph(getResourceDirectory() / "samples" / (name + ".onnx"), dims);
        const opencl::GpuPlan gpuPlan(*graph, opencl::Lowering(*graph, setup));
        Executor executor = makeExecutor(graph, {.threadCount = 1}, setup);
        for (const double gpuFraction : {1.0, 0.8, 0.5, 0.2}) {
            std::vector<Device> devices = gpuPlan.plan.devices;
            std::ranges::replace_if(
                devices, [&](Device /*device*/) { return !std::bernoulli_distribution(gpuFraction)(generator); },
                Device::Cpu);
            const Profile profile = executor.profilePlan(makePlan(*graph, gpuPlan.costs, devices),
                                                         {.repeatCount = 1, .verify = true}, ignoreProgress);
            EXPECT_LE(profile.verification->error, 1e-4) << name << " at " << gpuFraction;
            for (const FusedOpProfile& fusedOp : profile.fusedOps)
                EXPECT_EQ(fusedOp.kernel.starts_with("opencl:"), fusedOp.device == kGpu) << fusedOp.kernel;
        }
    }
}

TEST(OpenClBackendTest, FailureNamesOpAndLeavesExecutorUsable)
{
    const auto graph =
        makeGraph(formatGraphText("int64[2] ids", "[embed] y = Gather(table, ids)"), {{"table", {4, 3}}});
    const opencl::GpuSetup setup = makeTestGpuSetup();
    const opencl::GpuPlan gpuPlan(*graph, opencl::Lowering(*graph, setup));
    Executor executor = makeExecutor(graph, {}, setup);
    const auto gatherRows = [&](std::int64_t id) {
        return executor.computeOutputs(gpuPlan.plan,
                                       std::array{Tensor::fromVector<std::int64_t>(DataType::Int64, {2}, {id, 3})});
    };
    EXPECT_THAT(captureErrorMessage([&] { gatherRows(4); }),
                HasSubstr("Gather 'embed' on the gpu: an index is out of range"));
    const std::vector<double> rows = gatherRows(-1).front().toDoubles();
    EXPECT_EQ(rows[0], rows[3]);
}

TEST(OpenClBackendTest, RejectsParametersThatWouldBeReadOutOfBounds)
{
    for (const char* body : {"y = Conv(x, w, short)", "y = Conv <kernel_shape = [3, 3]> (x, w)",
                             "y = InstanceNormalization(x, scale, short)"}) {
        const auto graph =
            makeGraph(formatGraphText("float[1,4,5,5] x", body), {{"w", {4, 4, 1, 1}}, {"short", {3}}, {"scale", {4}}});
        const opencl::GpuSetup setup = makeTestGpuSetup();
        EXPECT_FALSE(opencl::Lowering(*graph, setup).lowerSteps(graph->nodes)) << body;
    }
}

TEST(OpenClBackendTest, OversizedAllocationThrows)
{
    const std::size_t oversizedBytes = std::size_t{1} << 50;
    EXPECT_THAT(captureErrorMessage([&] { opencl::allocateDeviceMemory(oversizedBytes); }),
                HasSubstr("cannot allocate"));
}

} // namespace
} // namespace placelens::test
