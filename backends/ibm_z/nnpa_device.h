#pragma once

#include "core/cost/device.h"

namespace placelens::ibm_z {

inline constexpr Device kNnpa{"nnpa"};

// The NNPA's stickified layouts.

/// zDNN's 1D, 2D and 4D layouts, in which the shape is padded to rank 4 with leading dimensions of size 1.
inline constexpr DeviceLayout kSticks{"4D"};
/// All but the last two dimensions form a batch of matrices.
inline constexpr DeviceLayout kStackedSticks{"3DS"};
/// The NHWC layout of an ONNX tensor whose axes are in NCHW order.
inline constexpr DeviceLayout kNhwcSticks{"NHWC"};
/// The NHWC layout of a convolution input that the CPU pads first. No NNPA op produces this layout.
inline constexpr DeviceLayout kPaddedNhwcSticks{"padded NHWC"};

} // namespace placelens::ibm_z
