#pragma once

#include "backends/ibm_z/emulator/dlfloat16.h"
#include "backends/ibm_z/nnpa_device.h"
#include "core/model/tensor.h"

namespace placelens::ibm_z {

/// The NNPA's memory layout of a tensor: sticks of 64 values, with 32 sticks per 4 KiB page.
class StickLayout
{
public:
    /// If `shape` has a rank above 4, its leading dimensions are collapsed.
    StickLayout(const Shape& shape, DeviceLayout layout);

    /// The element count, including padding.
    std::size_t size() const;

    /// Stickifies the row-major tensor `hostData`. Padding elements of `sticks` are not written.
    void stickTensor(const float* hostData, DlFloat16* sticks, Saturation saturation) const;
    void unstickTensor(const DlFloat16* sticks, float* hostData) const;

private:
    std::size_t getStickStride() const;
    std::size_t computeRowOffset(std::size_t matrixIndex, std::size_t row) const;
    /// Returns the offset of the first element of matrix `matrixIndex` in a row-major NCHW tensor.
    std::size_t computeChannelsFirstOffset(std::size_t matrixIndex) const;

    // zDNN's view of the tensor: m_d4 × m_d3 matrices, each of m_d2 rows of m_d1 values.
    std::size_t m_d4 = 1;
    std::size_t m_d3 = 1;
    std::size_t m_d2 = 1;
    std::size_t m_d1 = 1;
    bool m_isChannelsFirst = false;
};

} // namespace placelens::ibm_z
