#pragma once

#include <filesystem>
#include <vector>

namespace placelens {
class Model;
} // namespace placelens

// The local files that a job reads. Each function returns relative paths without "..".

namespace placelens::worker {

/// Lists the file of `model` and its existing external data files, relative to its directory. Omits the files outside
/// that directory, which the loader refuses to read, so that a model cannot make a client send them.
std::vector<std::filesystem::path> listModelFileNames(const Model& model);

/// Lists the file in `directory` that holds each input of `model`. Throws Error as matchInputFiles() does.
std::vector<std::filesystem::path> listInputFileNames(const Model& model, const std::filesystem::path& directory);

} // namespace placelens::worker
