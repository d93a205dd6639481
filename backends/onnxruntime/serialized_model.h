#pragma once

#include "core/model/model.h"

#include <filesystem>
#include <string>

namespace placelens::ort {

struct SerializedModel
{
    std::string bytes;
    std::filesystem::path weightsDirectory; // Base of the external data paths, with symlinks resolved.
};

/// Serializes `proto`, whose tensors are those of `model`, so that ONNX Runtime can load it from memory and read the
/// weights from the model's own files. Embeds shape operands, seeds random ops, and lowers an opset that is too new.
SerializedModel serializeForSession(const Model& model, onnx::ModelProto proto);

} // namespace placelens::ort
