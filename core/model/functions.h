#pragma once

namespace onnx {
class ModelProto;
} // namespace onnx

namespace placelens {

/// Inlines every local function call in `model`. Throws before inlining if the result would exceed limits.h.
void inlineFunctions(onnx::ModelProto& model);

} // namespace placelens
