#pragma once

#include "core/base/file_kind.h"
#include "core/model/model.h"

#include <filesystem>
#include <string>

namespace placelens {

/// Serializes `model` with its functions inlined, to be stored at `path`. Weights that are too large to embed are
/// written to getExternalDataPath(path); throws if that file belongs to another model.
std::string copyModel(const Model& model, const std::filesystem::path& path);

/// Whether `path` holds the output of copyModel for the same file name. False if the file was renamed or edited.
bool isModelCopy(const std::filesystem::path& path);

inline constexpr FileKind kModelCopyKind{"a model that PlaceLens exported to this name", isModelCopy};

std::filesystem::path getExternalDataPath(const std::filesystem::path& modelPath);

} // namespace placelens
