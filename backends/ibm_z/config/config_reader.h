#pragma once

#include "backends/ibm_z/compiler/compiler_view.h"
#include "core/placement/pin.h"

namespace placelens::ibm_z {

/// Converts the onnx-mlir config `text` to pins. As in the compiler, the first matching rule applies to an op, and an
/// op that is illegal on the NNPA stays on the CPU regardless of its rule.
ImportedPins readOnnxMlirConfig(const CompilerView& view, const std::string& text);

} // namespace placelens::ibm_z
