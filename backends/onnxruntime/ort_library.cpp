#include "backends/onnxruntime/ort_library.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <dlfcn.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace placelens::ort {
namespace {

/// Only ORT_DISABLE_TELEMETRY prevents the telemetry uploader from starting. This function runs before main, since
/// setenv is not thread-safe.
[[gnu::constructor]] void disableOrtTelemetry()
{
    ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);
}

struct LoadedLibrary
{
    std::filesystem::path requestedPath;
    OrtLibraryInfo info;
    Ort::Env* environment = nullptr; // Never destroyed, since sessions in static objects may outlive it.
};

LoadedLibrary openOrtLibrary(const std::filesystem::path& path)
{
    // The bundled name is resolved through RPATH. It includes the full version, so no other ONNX Runtime matches.
    void* library = ::dlopen(path.empty() ? PLACELENS_ONNXRUNTIME_LIBRARY : path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* entryPoint = library ? ::dlsym(library, "OrtGetApiBase") : nullptr;
    if (!entryPoint)
        throw Error("cannot load ONNX Runtime: {}. {}", ::dlerror(),
                    path.empty() ? "Install PlaceLens again." : "Choose another library (`--runtime-library`).");
    const OrtApiBase* apiBase = reinterpret_cast<decltype(&OrtGetApiBase)>(entryPoint)();
    Dl_info libraryInfo{};
    ::dladdr(entryPoint, &libraryInfo);
    OrtLibraryInfo info{libraryInfo.dli_fname, apiBase->GetVersionString()};
    logInfo("Loaded ONNX Runtime {} from {}", info.version, info.path.string());
    const OrtApi* api = apiBase->GetApi(ORT_API_VERSION);
    if (!api)
        throw Error("{} is ONNX Runtime {}; expected 1.{} or later.", info.path.string(), info.version,
                    ORT_API_VERSION);
    Ort::InitApi(api);
    return {path, std::move(info), new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "placelens")};
}

/// The C++ API has one global function table, so the first successful call decides the library of the process.
const LoadedLibrary& getLoadedLibrary(const std::filesystem::path& path)
{
    static const LoadedLibrary library = openOrtLibrary(path);
    return library;
}

} // namespace

Ort::Env& getOrtEnvironment()
{
    static Ort::Env& environment = *getLoadedLibrary({}).environment;
    return environment;
}

OrtLibraryInfo selectOrtLibrary(const std::filesystem::path& path)
{
    const LoadedLibrary& library = getLoadedLibrary(path);
    if (library.requestedPath != path)
        throw Error("this process has loaded ONNX Runtime from {}, and cannot load a second one.",
                    library.info.path.string());
    return library.info;
}

std::string describeOrtError(const std::exception& error)
{
    static const std::array<RE2, 5> noisePatterns{
        RE2(R"(Non-zero status code returned while running \S+ node\. Name:'.*?' Status Message: )"),
        RE2(R"(\[ONNXRuntimeError\] : \d+ : \w+ : |Exception during initialization: |\[\w+InferenceError\] )"),
        // A source location is followed by a full signature, or by the function's name alone.
        RE2(R"(\S+\.(?:cc|h|cpp):\d+ [^(]*::[^(]*(?:\((?:[^()]|\([^()]*\))*\)(?: const)?\S*)+(?: \[with .*?\])? )"),
        RE2(R"(\S+\.(?:cc|h|cpp):\d+ \S+ )"), RE2(R"(\s+$)")};
    std::string text = describeException(error);
    for (const RE2& pattern : noisePatterns)
        RE2::GlobalReplace(&text, pattern, "");
    // A failed assertion quotes its C++ condition, which is kept only if no message follows.
    static const RE2 conditionPattern(R"(^.* was false\. +(\S))");
    RE2::Replace(&text, conditionPattern, R"(\1)");
    std::ranges::replace(text, '\n', ' ');
    return escapeUnprintable(text);
}

} // namespace placelens::ort
