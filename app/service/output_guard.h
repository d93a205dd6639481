#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace placelens {

class Model;
struct Report;
struct Request;

/// Lists the model file, its external data files, a user-defined target file, and the input tensor files of a run.
std::vector<std::filesystem::path> listInputFiles(const Request& request, const Model& model);

/// Throws Error if writing `report` to `outputPath` would discard measured times. `sourcePath` is the file that
/// `report` was created from.
void checkTimesPreserved(const std::filesystem::path& outputPath, const Report& report,
                         const std::filesystem::path& sourcePath);

} // namespace placelens
