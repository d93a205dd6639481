#pragma once

#include <string>

namespace onnx {
class ModelProto;
class OpSchema;
} // namespace onnx

// The linked ONNX library supports fewer opsets than ONNX Runtime, which supports fewer than the ONNX specification.

namespace placelens {

/// The highest opset of the default domain that PlaceLens supports.
inline constexpr int kMaxOpset = 29;

/// The highest opset of the default domain that the bundled ONNX Runtime loads.
inline constexpr int kMaxRuntimeOpset = 28;

/// Throws if `model` imports an opset above kMaxOpset, in which any op may have different semantics.
void requireKnownOpset(const onnx::ModelProto& model);

/// Whether the ONNX library has every schema of `domain` up to `opset`.
bool isOpsetInLibrary(const std::string& domain, int opset);

/// Returns the library's schema for `opType` at `opset`. Null if there is none, or if a later opset redefined the op.
const onnx::OpSchema* findSchema(const std::string& domain, const std::string& opType, int opset);

/// Lowers the default opset of `model` to kMaxRuntimeOpset, unless that would change the semantics of one of its ops.
void lowerOpsetForRuntime(onnx::ModelProto& model);

} // namespace placelens
