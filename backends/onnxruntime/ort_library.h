#pragma once

#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <string>

namespace placelens::ort {

/// Loads the bundled ONNX Runtime unless one is loaded, with telemetry disabled. Logging is disabled: failures are
/// reported as exceptions.
Ort::Env& getOrtEnvironment();

/// Call this function or getOrtEnvironment() before any other use of the `Ort` API. Idempotent.
inline void loadOrtLibrary()
{
    getOrtEnvironment();
}

struct OrtLibraryInfo
{
    std::filesystem::path path;
    std::string version;
};

/// Loads the library at `path`, or the bundled one if `path` is empty, in place of the default. Throws Error if this
/// process has loaded another.
OrtLibraryInfo selectOrtLibrary(const std::filesystem::path& path);

/// Returns the message of `error` without the source locations, C++ signatures and status codes that ONNX Runtime adds.
std::string describeOrtError(const std::exception& error);

} // namespace placelens::ort
