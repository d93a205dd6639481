#pragma once

#include <string_view>

namespace placelens {

inline constexpr std::string_view kLfsPointerPrefix = "version https://git-lfs";

/// Throws if `content` is empty or has the signature of a format often mistaken for ONNX. The caller adds the path.
void rejectNonOnnxFile(std::string_view content);

} // namespace placelens
