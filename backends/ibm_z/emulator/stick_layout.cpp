#include "backends/ibm_z/emulator/stick_layout.h"

#include "core/base/arithmetic.h"

#include <algorithm>
#include <array>

namespace placelens::ibm_z {
namespace {

constexpr std::size_t kSticksPerPage = 32;

/// Threading overhead exceeds the speedup for tensors of a few pages.
bool shouldParallelize(std::size_t valueCount)
{
    return valueCount >= 65536;
}

} // namespace

StickLayout::StickLayout(const Shape& shape, DeviceLayout layout)
    : m_isChannelsFirst((layout == kNhwcSticks || layout == kPaddedNhwcSticks) && shape.size() == 4)
{
    std::span<const std::int64_t> remainingDims = shape;
    const auto popLastDim = [&]() -> std::size_t {
        if (remainingDims.empty())
            return 1;
        const auto size = remainingDims.back();
        remainingDims = remainingDims.first(remainingDims.size() - 1);
        return static_cast<std::size_t>(size);
    };
    if (m_isChannelsFirst) {
        m_d2 = popLastDim();
        m_d3 = popLastDim();
        m_d1 = popLastDim();
    } else {
        m_d1 = popLastDim();
        m_d2 = popLastDim();
        m_d3 = layout == kStackedSticks ? 1 : popLastDim();
    }
    m_d4 = static_cast<std::size_t>(getElementCount(remainingDims));
}

std::size_t StickLayout::getStickStride() const
{
    return m_d3 * ceilDivide<std::size_t>(m_d2, kSticksPerPage) * kSticksPerPage * kStickLength;
}

std::size_t StickLayout::size() const
{
    return m_d4 * ceilDivide<std::size_t>(m_d1, kStickLength) * getStickStride();
}

std::size_t StickLayout::computeRowOffset(std::size_t matrixIndex, std::size_t row) const
{
    const std::size_t paddedRowCount = ceilDivide<std::size_t>(m_d2, kSticksPerPage) * kSticksPerPage;
    return matrixIndex / m_d3 * ceilDivide<std::size_t>(m_d1, kStickLength) * getStickStride() +
           (matrixIndex % m_d3 * paddedRowCount + row) * kStickLength;
}

std::size_t StickLayout::computeChannelsFirstOffset(std::size_t matrixIndex) const
{
    return (matrixIndex / m_d3 * m_d1 * m_d3 + matrixIndex % m_d3) * m_d2;
}

void StickLayout::stickTensor(const float* hostData, DlFloat16* sticks, Saturation saturation) const
{
#pragma omp parallel for if (shouldParallelize(size()))
    for (std::size_t index = 0; index < m_d4 * m_d3 * m_d2; ++index) {
        const std::size_t matrixIndex = index / m_d2;
        const std::size_t row = index % m_d2;
        DlFloat16* const firstStick = sticks + computeRowOffset(matrixIndex, row);
        if (!m_isChannelsFirst) {
            encodeDlFloat16({hostData + index * m_d1, m_d1}, firstStick, getStickStride(), saturation);
            continue;
        }
        const float* const pixel = hostData + computeChannelsFirstOffset(matrixIndex) + row;
        for (std::size_t firstChannel = 0; firstChannel < m_d1; firstChannel += kStickLength) {
            std::array<float, kStickLength> channels{};
            const std::size_t channelCount = std::min(kStickLength, m_d1 - firstChannel);
            for (std::size_t i = 0; i < channelCount; ++i)
                channels[i] = pixel[(firstChannel + i) * m_d3 * m_d2];
            encodeDlFloat16({channels.data(), channelCount},
                            firstStick + firstChannel / kStickLength * getStickStride(), 0, saturation);
        }
    }
}

void StickLayout::unstickTensor(const DlFloat16* sticks, float* hostData) const
{
#pragma omp parallel for if (shouldParallelize(size()))
    for (std::size_t index = 0; index < m_d4 * m_d3 * m_d2; ++index) {
        const std::size_t matrixIndex = index / m_d2;
        const std::size_t row = index % m_d2;
        const DlFloat16* const firstStick = sticks + computeRowOffset(matrixIndex, row);
        if (!m_isChannelsFirst) {
            decodeDlFloat16(firstStick, getStickStride(), {hostData + index * m_d1, m_d1});
            continue;
        }
        float* const pixel = hostData + computeChannelsFirstOffset(matrixIndex) + row;
        for (std::size_t firstChannel = 0; firstChannel < m_d1; firstChannel += kStickLength) {
            std::array<float, kStickLength> channels{};
            const std::size_t channelCount = std::min(kStickLength, m_d1 - firstChannel);
            decodeDlFloat16(firstStick + firstChannel / kStickLength * getStickStride(), 0,
                            {channels.data(), channelCount});
            for (std::size_t i = 0; i < channelCount; ++i)
                pixel[(firstChannel + i) * m_d3 * m_d2] = channels[i];
        }
    }
}

} // namespace placelens::ibm_z
