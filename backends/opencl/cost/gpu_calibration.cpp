#include "backends/opencl/cost/gpu_calibration.h"

#include "backends/cpu/calibration/network_builder.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/opencl/cost/gpu_fit.h"
#include "backends/opencl/gpu_plan.h"
#include "backends/opencl/opencl_backend.h"
#include "backends/opencl/validation_cache.h"
#include "backends/runtime/executor.h"

#include <algorithm>
#include <cmath>

namespace placelens::opencl {
namespace {

/// This op type is placed on the CPU, which forces a download of its input.
constexpr std::string_view kCpuOpType = "Abs";

/// One round of probes. A quick round has only the most common op variants, since each compiles a separate program.
struct ProbeRound
{
    cpu::NetworkBuilder builder;
    double maxFlops = 0; // Per MatMul or convolution.
    bool isQuick = false;

    std::int64_t computeSizeWithinBudget(double flopsPerSlice, std::int64_t requestedSize, std::int64_t step) const
    {
        return std::clamp<std::int64_t>(std::llround(maxFlops / flopsPerSlice) / step * step, step, requestedSize);
    }

    void addMatMuls(std::int64_t rowCount)
    {
        const std::int64_t depth = builder.sampleSize(128, 3072, 64);
        const std::int64_t columnCount =
            computeSizeWithinBudget(2.0 * static_cast<double>(rowCount * depth), builder.sampleSize(192, 4096, 64), 64);
        const auto x = builder.addInput("float", {rowCount, depth});
        const auto addLinearLayer = [&] {
            return builder.addNode(
                "Add({}, {})",
                builder.addNode("MatMul({}, {})", x, builder.addFilledTensor({depth, columnCount}, 0.01)),
                builder.addFilledTensor({columnCount}, 0.5));
        };
        addLinearLayer();
        if (isQuick)
            return;
        if (builder.sampleBernoulli(0.5))
            builder.addNode("Gelu <approximate = \"{}\"> ({})", builder.sampleBernoulli(0.5) ? "none" : "tanh",
                            addLinearLayer());
        else
            builder.addNode("Gemm <transB = 1> ({}, {})", x, builder.addFilledTensor({columnCount, depth}, 0.01));
    }

    void addAttention()
    {
        const std::int64_t tokenCount = builder.sampleSize(32, isQuick ? 128 : 320);
        const std::int64_t headCount = builder.sampleSize(2, 16);
        const auto x = builder.addInput("float", {headCount, tokenCount, builder.sampleChoice({32, 64, 64})});
        const auto scores =
            builder.addNode("MatMul({}, {})", x, builder.addNode("Transpose <perm = [0, 2, 1]> ({})", x));
        builder.addNode("MatMul({}, {})", builder.addNode("Softmax({})", scores), x);
    }

    void addConvolutions()
    {
        const std::int64_t spatialSize = builder.sampleSize(isQuick ? 12 : 6, 120);
        const std::int64_t channelCount =
            std::max<std::int64_t>(8, builder.sampleSize(1500, 14000) / spatialSize / 8 * 8);
        const auto x = builder.addInput("float", {1, channelCount, spatialSize, spatialSize});
        const auto addConv = [&](std::int64_t filterCount, std::int64_t kernelSize, std::int64_t groupCount) {
            const std::int64_t stride = kernelSize > 1 ? builder.sampleChoice({1, 1, 2}) : 1;
            builder.addNode("Relu({})",
                            builder.addNode("Conv <group = {0}, strides = [{1}, {1}], pads = [{2}, {2}, {2}, {2}]> "
                                            "({3}, {4}, {5})",
                                            groupCount, stride, kernelSize / 2, x,
                                            builder.addFilledTensor(
                                                {filterCount, channelCount / groupCount, kernelSize, kernelSize}, 0.01),
                                            builder.addFilledTensor({filterCount}, 0.5)));
        };
        for (const std::int64_t kernelSize : {1, 3}) {
            const auto flopsPerFilter =
                2.0 * static_cast<double>(spatialSize * spatialSize * channelCount * kernelSize * kernelSize);
            addConv(computeSizeWithinBudget(
                        flopsPerFilter,
                        builder.sampleSize(std::max<std::int64_t>(16, channelCount / 6), channelCount * 6, 8), 8),
                    kernelSize, 1);
        }
        addConv(channelCount, 3, channelCount);
        builder.addNode("GlobalAveragePool({})", x);
        if (!isQuick)
            builder.addNode("MaxPool <kernel_shape = [3, 3], strides = [2, 2]> ({})", x);
    }

    std::string addMemoryBoundOps(std::int64_t elementCount)
    {
        const std::int64_t columnCount = builder.sampleSize(32, 1024, 8);
        const Shape shape{4, std::max<std::int64_t>(2, elementCount / columnCount / 4), columnCount};
        const auto x = builder.addInput("float", shape);
        const auto rowVector = builder.addFilledTensor({columnCount}, 0.5);
        builder.addNode("LayerNormalization({0}, {1}, {1})", x, rowVector);
        builder.addNode("Transpose <perm = [1, 0, 2]> ({})", x);
        builder.addNode("Concat <axis = 2> ({0}, {0})", x);
        builder.addNode("Slice({}, {}, {}, {})", x, builder.addInt64Constant({0}),
                        builder.addInt64Constant({columnCount / 2}), builder.addInt64Constant({2}));
        if (!isQuick) {
            for (const auto* op : {"Neg", "Relu", "Sqrt", "Sigmoid", "Tanh", "Erf", "Gelu"})
                builder.addNode("{}({})", op, x);
            for (const auto* op : {"Sub", "Mul", "Div"})
                builder.addNode("{}({}, {})", op, x, rowVector);
            builder.addNode("ReduceMean({}, {})", x, builder.addInt64Constant({-1}));
            builder.addNode("Transpose <perm = [0, 2, 1]> ({})", x);
            builder.addNode("Expand({}, {})", x, builder.addInt64Constant({2, 1, 1, 1}));
            builder.addNode("Gather <axis = 1> ({}, {})", x, builder.addInt64Constant({1, 0}));
        }
        return builder.addNode("{}({})", kCpuOpType, builder.addNode("Add({}, {})", x, rowVector));
    }
};

std::shared_ptr<const Graph> buildProbeRound(unsigned roundIndex, double maxFlops, bool isQuick)
{
    ProbeRound round{cpu::NetworkBuilder(roundIndex), maxFlops, isQuick};
    round.addMatMuls(roundIndex % 3 == 2 ? 1 : round.builder.sampleSize(8, 64));
    round.addMatMuls(round.builder.sampleSize(64, 640));
    round.addAttention();
    round.addConvolutions();
    constexpr std::array<std::int64_t, 4> kMinElementCounts{1000, 400000, 10000, 60000};
    const std::int64_t minElementCount = kMinElementCounts[roundIndex % kMinElementCounts.size()];
    return round.builder.buildGraph(
        round.addMemoryBoundOps(round.builder.sampleSize(minElementCount, 5 * minElementCount)));
}

void timeProbeRound(const std::shared_ptr<const Graph>& graph, const GpuSetup& setup, const ProgressCallback& progress,
                    std::vector<KernelSample>& samples)
{
    const Lowering lowering(*graph, setup);
    const GpuPlan gpuPlan(*graph, lowering, kCpuOpType);
    const Profile profile = Executor(graph, cpu::makeCpuBackend(graph, {.threadCount = 1}), [&] {
                                return makeBackend(graph, setup);
                            }).profilePlan(gpuPlan.plan, {.repeatCount = 3}, progress);
    const KnownFaults faults;
    for (std::size_t index = 0; index < profile.fusedOps.size(); ++index) {
        const FusedOpProfile& measurement = profile.fusedOps[index];
        const auto steps = getSteps(*graph, gpuPlan.plan.fusedOps[index]);
        const auto loweredOp = faults.lowerStepsWithFallback(lowering, steps);
        if (loweredOp && !loweredOp->launches.empty() && measurement.kernel == loweredOp->getKernelName())
            samples.push_back({computeDeviceCostFeatures(lowering, steps, *loweredOp), measurement.time.median});
    }
    for (const TransferProfile& measurement : profile.transfers) {
        const Transfer& transfer = gpuPlan.plan.transfers[measurement.transferIndex];
        samples.push_back({computeTransferFeatures(graph->getType(transfer.value).getByteSize(), transfer.to),
                           measurement.time.median});
    }
}

} // namespace

CostFeatures computeDeviceCostFeatures(const Lowering& lowering, std::span<const Node> steps,
                                       const LoweredOp& loweredOp)
{
    CostFeatures features = cpu::computeCostFeatures(lowering.getComputeGraph(), steps, {}).value();
    if (loweredOp.gemmShape)
        setGemmFeatures(features, *loweredOp.gemmShape, loweredOp.tileChoice.tile,
                        loweredOp.launches.front().sourceName == "unfold");
    return features;
}

Calibration calibrateDevice(const GpuSetup& setup, CalibrationEffort effort, const ProgressCallback& progress)
{
    using namespace std::chrono_literals;
    const bool isQuick = effort == CalibrationEffort::Quick;
    const unsigned roundCount = isQuick ? 4 : 120;
    const auto startTime = std::chrono::steady_clock::now();
    const auto getTimeoutFraction = [&] { return (std::chrono::steady_clock::now() - startTime) / Microseconds(60s); };

    Calibration calibration{.isRough = isQuick};
    const double maxFlops = (isQuick ? 1e8 : 8e8) * (setup.limits.isCpu ? 1 : 20);
    for (unsigned roundIndex = 0; roundIndex < roundCount && (roundIndex < 4 || getTimeoutFraction() < 1);
         ++roundIndex) {
        const auto reportProgress = [&](std::string_view /*stage*/, double /*fraction*/) {
            progress("Calibrating the OpenCL device",
                     std::clamp(getTimeoutFraction(), 1.0 * roundIndex / roundCount, 1.0));
        };
        timeProbeRound(buildProbeRound(roundIndex, maxFlops, isQuick), setup, reportProgress, calibration.samples);
    }
    return calibration;
}

} // namespace placelens::opencl
