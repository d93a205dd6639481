#pragma once

#include <string_view>

namespace placelens {

/// The domain of PlaceLens's custom ops. No other runtime implements them.
inline constexpr std::string_view kExtensionDomain = "placelens";

/// Registers the schemas of the custom ops with ONNX. Idempotent.
void registerExtensionOps();

} // namespace placelens
