#include "backends/ibm_z/emulator/stick_layout.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace placelens::ibm_z {
namespace {

/// Returns the byte offset, in `layout`, of the element at `index` of a row-major tensor.
std::ptrdiff_t findByteOffset(const Shape& shape, DeviceLayout layout, const Shape& index)
{
    std::int64_t flatIndex = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        flatIndex = flatIndex * shape[axis] + index[axis];
    std::vector<float> hostData(static_cast<std::size_t>(getElementCount(shape)));
    hostData[static_cast<std::size_t>(flatIndex)] = 1;

    const StickLayout stickLayout(shape, layout);
    std::vector<DlFloat16> stickData(stickLayout.size());
    stickLayout.stickTensor(hostData.data(), stickData.data(), Saturation::None);
    return 2 *
           (std::ranges::find_if(stickData, [](DlFloat16 code) { return code != DlFloat16{}; }) - stickData.begin());
}

TEST(StickLayoutTest, ElementOffsetsMatchZdnn)
{
    EXPECT_EQ(StickLayout({2, 3, 70, 130}, kSticks).size() * 2, 221184);
    EXPECT_EQ(findByteOffset({2, 3, 70, 130}, kSticks, {1, 2, 40, 100}), 177224);
    EXPECT_EQ(findByteOffset({2, 130, 3, 70}, kNhwcSticks, {1, 100, 2, 40}), 177224);
}

TEST(StickLayoutTest, StacksMatricesAlongOutermostDimension)
{
    EXPECT_EQ(findByteOffset({3, 70, 130}, kStackedSticks, {2, 40, 100}),
              findByteOffset({3, 1, 70, 130}, kSticks, {2, 0, 40, 100}));
    EXPECT_NE(findByteOffset({3, 70, 130}, kStackedSticks, {2, 40, 100}),
              findByteOffset({3, 70, 130}, kSticks, {2, 40, 100}));
}

TEST(StickLayoutTest, CollapsesLeadingDimensionsOfHigherRanks)
{
    EXPECT_EQ(findByteOffset({2, 1, 3, 70, 130}, kSticks, {1, 0, 2, 40, 100}), 177224);
}

TEST(StickLayoutTest, UnstickInvertsStick)
{
    for (const auto layout : {kSticks, kStackedSticks, kNhwcSticks}) {
        for (const Shape& shape : {Shape{}, {0, 4}, {65}, {33, 7}, {3, 5, 129}, {2, 67, 5, 35}, {2, 2, 3, 4, 5}}) {
            std::vector<float> hostData(static_cast<std::size_t>(getElementCount(shape)));
            std::ranges::generate(hostData, [counter = 0]() mutable { return static_cast<float>(counter++ % 1021); });
            const StickLayout stickLayout(shape, layout);
            std::vector<DlFloat16> stickData(stickLayout.size());
            std::vector<float> roundTripData(hostData.size(), -1);
            stickLayout.stickTensor(hostData.data(), stickData.data(), Saturation::None);
            stickLayout.unstickTensor(stickData.data(), roundTripData.data());
            EXPECT_EQ(roundTripData, hostData) << formatShape(shape) << " as " << toString(layout);
        }
    }
}

} // namespace
} // namespace placelens::ibm_z
