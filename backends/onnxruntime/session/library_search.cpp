#include "backends/onnxruntime/session/library_search.h"

#include "core/base/error.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace placelens::ort {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPluginPrefix = "libonnxruntime_providers_";

/// Expands a leading "~/", which no shell has seen if the path is for a host or was typed in the window.
fs::path expandHomeDirectory(const std::string& location)
{
    const char* home = std::getenv("HOME");
    return fs::absolute(home && location.starts_with("~/") ? home + location.substr(1) : location);
}

/// Returns the sorted paths under `directory` that match `pattern`, whose components may have wildcards.
std::vector<fs::path> findMatchingPaths(const fs::path& directory, const fs::path& pattern)
{
    std::vector paths{directory};
    for (const fs::path& component : pattern) {
        std::vector<fs::path> matches;
        for (std::error_code ignoredError; const fs::path& parent : paths) {
            for (const fs::path& child : fs::directory_iterator(parent, ignoredError)) {
                if (::fnmatch(component.c_str(), child.filename().c_str(), 0) == 0)
                    matches.push_back(child);
            }
        }
        paths = std::move(matches);
    }
    std::ranges::sort(paths);
    return paths;
}

std::vector<fs::path> findPlugins(const fs::path& directory, const fs::path& subdirectoryPattern)
{
    std::vector<fs::path> plugins =
        findMatchingPaths(directory, subdirectoryPattern / fmt::format("{}*.so", kPluginPrefix));
    std::erase_if(plugins, [](const fs::path& plugin) { return getPluginProviderName(plugin) == "shared"; });
    return plugins;
}

} // namespace

fs::path findRuntimeLibrary(const std::string& location)
{
    if (location.empty())
        return {};
    const fs::path path = expandHomeDirectory(location);
    if (!fs::exists(path))
        throw Error("the runtime library {} does not exist.", path.string());
    if (!fs::is_directory(path))
        return fs::canonical(path);
    for (const fs::path directory :
         {"lib*/python3*/*-packages/onnxruntime/capi", "onnxruntime/capi", "capi", "", "lib*"}) {
        if (const auto libraries = findMatchingPaths(path, directory / "libonnxruntime.so*"); !libraries.empty())
            return fs::canonical(libraries.back());
    }
    throw Error("the directory {} has no libonnxruntime.so. Choose the library, or a Python environment in which ONNX "
                "Runtime is "
                "installed (`--runtime-library`).",
                path.string());
}

fs::path findPluginLibrary(const std::string& location)
{
    fs::path path = expandHomeDirectory(location);
    if (!fs::exists(path))
        throw Error("the provider plugin {} does not exist.", path.string());
    if (!fs::is_directory(path))
        return path;
    const std::vector<fs::path> plugins = findPlugins(path, "");
    if (plugins.size() != 1)
        throw Error("the directory {} has {} files named {}*.so; expected 1.", path.string(), plugins.size(),
                    kPluginPrefix);
    return plugins.front();
}

std::vector<fs::path> listInstalledPlugins(const fs::path& runtimeLibrary)
{
    const fs::path packageDirectory = runtimeLibrary.parent_path().parent_path();
    return packageDirectory.filename() == "onnxruntime" ? findPlugins(packageDirectory.parent_path(), "onnxruntime_*")
                                                        : std::vector<fs::path>();
}

std::string getPluginProviderName(const fs::path& plugin)
{
    const std::string stem = plugin.stem().string().substr(kPluginPrefix.size());
    return stem.ends_with("_plugin") ? stem.substr(0, stem.rfind('_')) : stem;
}

} // namespace placelens::ort
