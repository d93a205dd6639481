#pragma once

#include "backends/ibm_z/compiler/compiler_view.h"

#include <span>

namespace placelens::ibm_z {

/// Returns a config that enforces `devices`, in both of onnx-mlir's schemas. `devices` and `names` are indexed by
/// NodeId.
std::string writeOnnxMlirConfig(const CompilerView& view, std::span<const Device> devices,
                                std::span<const std::string> names, const std::vector<std::string>& compileOptions);

} // namespace placelens::ibm_z
