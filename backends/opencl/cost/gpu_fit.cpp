#include "backends/opencl/cost/gpu_fit.h"

#include "core/base/arithmetic.h"

#include <algorithm>

namespace placelens::opencl {
namespace {

constexpr std::string_view kUploadOp = "(upload)";
constexpr std::string_view kDownloadOp = "(download)";

/// Fits the samples of `transferOp`, or the kernel samples if `transferOp` is empty.
CalibrationFit fitSampleSubset(Calibration calibration, std::string_view transferOp)
{
    std::erase_if(calibration.samples, [&](const KernelSample& sample) {
        const std::string& op = sample.features.op;
        return transferOp.empty() ? op == kUploadOp || op == kDownloadOp : op != transferOp;
    });
    return CalibrationFit(calibration);
}

} // namespace

void setGemmFeatures(CostFeatures& features, const GemmShape& shape, const GemmTile& tile, bool usesIm2col)
{
    const auto toDouble = [](std::int64_t size) { return static_cast<double>(size); };
    const auto padToBlock = [&](std::int64_t size, int blockSize) {
        return toDouble(ceilDivide(size, blockSize) * blockSize);
    };
    features.family = shape.adjRhs ? KernelFamily::ActivationMatMul : KernelFamily::WeightMatMul;
    features.loopCount = toDouble(shape.batchSize * shape.m * shape.n);
    if (usesIm2col) {
        features.family = KernelFamily::Convolution;
        features.loopCount = toDouble(shape.batchSize * shape.k * shape.n);
    }
    features.flops = 2 * toDouble(shape.batchSize * shape.k) *
                     padToBlock(shape.m, tile.usesLocalMemory ? tile.getBlockRowCount() : tile.itemRowCount) *
                     padToBlock(shape.n, tile.usesLocalMemory ? tile.getBlockColumnCount() : tile.itemColumnCount);
    features.paddingFlops = 0;
    // The last two sizes describe `tile`, so that the nearest-neighbour search prefers samples with a similar tile.
    features.sizes = {toDouble(shape.m),
                      toDouble(shape.n),
                      toDouble(shape.k),
                      toDouble(shape.batchSize),
                      toDouble(std::int64_t{tile.itemRowCount} * tile.itemColumnCount * tile.vectorWidth),
                      toDouble(tile.getGroupSize())};
}

CostFeatures computeTransferFeatures(std::int64_t byteCount, Device destination)
{
    const auto size = static_cast<double>(std::max<std::int64_t>(byteCount, 1));
    return {.family = KernelFamily::Copy,
            .op = std::string(destination == Device::Cpu ? kDownloadOp : kUploadOp),
            .sizes = {size},
            .activationBytes = size};
}

GpuFit::GpuFit(const Calibration& calibration)
    : m_kernelFit(fitSampleSubset(calibration, {}))
    , m_uploadFit(fitSampleSubset(calibration, kUploadOp))
    , m_downloadFit(fitSampleSubset(calibration, kDownloadOp))
{}

std::optional<Estimate> GpuFit::estimateKernelCost(const CostFeatures& features)
{
    const auto [entry, isNew] = m_estimateCache.try_emplace(features);
    std::optional<Estimate>& estimate = entry->second;
    if (isNew)
        estimate = m_kernelFit.estimateCost(features);
    if (isNew && !estimate) {
        CostFeatures proxyFeatures = features;
        proxyFeatures.family =
            features.family == KernelFamily::Pool ? KernelFamily::DepthwiseConvolution : KernelFamily::ElementWise;
        estimate = m_kernelFit.estimateCost(proxyFeatures);
        if (estimate)
            estimate->source = EstimateSource::Proxy;
    }
    return estimate;
}

std::optional<Estimate> GpuFit::estimateTransferCost(std::int64_t byteCount, Device destination)
{
    const auto [entry, isNew] = m_estimateCache.try_emplace(computeTransferFeatures(byteCount, destination));
    if (isNew)
        entry->second = (destination == Device::Cpu ? m_downloadFit : m_uploadFit).estimateCost(entry->first);
    return entry->second;
}

} // namespace placelens::opencl
