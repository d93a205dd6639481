#pragma once

#include "core/model/tensor.h"

#define CL_TARGET_OPENCL_VERSION 120 // NOLINT(modernize-macro-to-enum): OpenCL's headers read it.
#include <CL/cl_half.h>

#include <algorithm>

namespace placelens::opencl {

/// Memory filled with this byte reads as NaN, so an unwritten element fails validation.
inline constexpr std::byte kNanByte{0xFF};

/// `dtype` is float32 or float16.
inline Tensor makeFloatTensor(DataType dtype, Shape shape, std::vector<float> values)
{
    if (dtype == DataType::Float32)
        return Tensor::fromVector(dtype, std::move(shape), std::move(values));
    std::vector<cl_half> halfValues(values.size());
    std::ranges::transform(values, halfValues.begin(),
                           [](float value) { return cl_half_from_float(value, CL_HALF_RTE); });
    return Tensor::fromVector(dtype, std::move(shape), std::move(halfValues));
}

} // namespace placelens::opencl
