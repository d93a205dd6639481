#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace placelens::ort {

/// Returns the ONNX Runtime library that `location` denotes: the file itself, or the one in an unpacked release, a
/// Python environment or a site-packages directory. Empty if `location` is empty. Throws Error if there is none.
std::filesystem::path findRuntimeLibrary(const std::string& location);

/// Returns the plugin that `location` denotes: the file itself, or the only one in that directory. Throws Error if
/// there is none.
std::filesystem::path findPluginLibrary(const std::string& location);

/// Lists the plugins that are installed in the Python environment of `runtimeLibrary`.
std::vector<std::filesystem::path> listInstalledPlugins(const std::filesystem::path& runtimeLibrary);

/// The provider that the plugin's file name suggests: "webgpu" for libonnxruntime_providers_webgpu.so.
std::string getPluginProviderName(const std::filesystem::path& plugin);

} // namespace placelens::ort
