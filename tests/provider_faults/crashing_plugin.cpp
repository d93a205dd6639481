// An ONNX Runtime plugin that crashes when it is registered. When it is loaded, it creates the file that the
// environment variable PLUGIN_LOAD_MARKER names.

#include <csignal>
#include <cstdlib>
#include <fstream>

namespace {

[[gnu::constructor]] void createLoadMarker()
{
    if (const char* path = std::getenv("PLUGIN_LOAD_MARKER"))
        std::ofstream(path) << "loaded";
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks up these names.
extern "C" void CreateEpFactories()
{
    std::raise(SIGSEGV);
}

extern "C" void ReleaseEpFactory() {}
// NOLINTEND(readability-identifier-naming)
