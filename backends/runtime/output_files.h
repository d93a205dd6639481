#pragma once

#include <filesystem>
#include <vector>

namespace placelens {

class Model;

/// Returns the paths in `directory` to which saveOutputs writes the outputs of `model`.
std::vector<std::filesystem::path> listOutputFiles(const Model& model, const std::filesystem::path& directory);

/// Throws Error if `path` is a file that saveOutputs did not write, such as a reference output.
void checkOutputFile(const std::filesystem::path& path);

} // namespace placelens
