#include "app/service/remote/program_files.h"

#include "app/service/remote/exit_messages.h"
#include "app/service/remote/subprocess.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

#include <re2/re2.h>

namespace placelens::worker {
namespace {

/// Returns the dynamic loader's list of the libraries of `program`, as ldd prints it. It includes the library that
/// `program` loads with dlopen().
std::string traceLibraries(const std::filesystem::path& program)
{
    Subprocess process({"env", "LD_TRACE_LOADED_OBJECTS=1", "LD_PRELOAD=" PLACELENS_ONNXRUNTIME_LIBRARY, program},
                       Subprocess::TerminalAccess::Detached);
    std::string output;
    while (!process.getWaitStatus())
        output += process.exchangeBytes();
    if (process.getWaitStatus() != 0 || output.contains("=> not found") ||
        !output.contains(PLACELENS_ONNXRUNTIME_LIBRARY))
        throw Error("cannot find the libraries of {}. Reinstall PlaceLens.{}", program.string(),
                    formatErrorOutput(process.getErrorOutput()));
    return output;
}

} // namespace

std::map<std::string, std::filesystem::path> listProgramFiles()
{
    const std::filesystem::path program = getExecutableDirectory() / "placelens";
    std::map<std::string, std::filesystem::path> files{{"bin/placelens", program}};

    static const RE2 libraryPattern(R"(([^\s/]+) => (.+) \(0x[0-9a-f]+\))", RE2::Latin1);
    static const RE2 glibcPattern(R"((ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+)");
    const std::string libraryDirectory = "lib/placelens/lib/";
    const std::string trace = traceLibraries(program);
    for (const std::string_view line : splitAndTrim(trace, '\n')) {
        std::string name;
        std::string path;
        if (RE2::FullMatch(line, libraryPattern, &name, &path) && !RE2::FullMatch(name, glibcPattern))
            files.emplace(libraryDirectory + name, path);
    }
    // ONNX Runtime loads this library from its own directory when it registers a provider.
    const std::string bridgeName = "libonnxruntime_providers_shared.so";
    if (const auto bridgePath = files.at(libraryDirectory + PLACELENS_ONNXRUNTIME_LIBRARY).parent_path() / bridgeName;
        std::filesystem::exists(bridgePath))
        files.emplace(libraryDirectory + bridgeName, bridgePath);

    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             getResourceDirectory(), std::filesystem::directory_options::follow_directory_symlink)) {
        if (entry.is_regular_file())
            files.emplace("share/placelens" / entry.path().lexically_relative(getResourceDirectory()), entry.path());
    }
    return files;
}

} // namespace placelens::worker
