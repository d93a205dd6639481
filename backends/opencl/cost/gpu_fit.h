#pragma once

#include "backends/opencl/tuning/gemm_tile.h"
#include "core/cost/calibration.h"
#include "core/cost/device.h"

namespace placelens::opencl {

/// Sets `features` for the GEMM kernel with `tile`. If `usesIm2col`, the features include im2col of the right operand.
void setGemmFeatures(CostFeatures& features, const GemmShape& shape, const GemmTile& tile, bool usesIm2col);

CostFeatures computeTransferFeatures(std::int64_t byteCount, Device destination);

/// The calibrated cost model for the kernels and transfers of a local OpenCL device.
class GpuFit
{
public:
    explicit GpuFit(const Calibration& calibration);

    std::optional<Estimate> estimateKernelCost(const CostFeatures& features);
    std::optional<Estimate> estimateTransferCost(std::int64_t byteCount, Device destination);

private:
    CalibrationFit m_kernelFit;
    CalibrationFit m_uploadFit;
    CalibrationFit m_downloadFit;
    std::map<CostFeatures, std::optional<Estimate>> m_estimateCache; // Repeated layers have equal features.
};

} // namespace placelens::opencl
