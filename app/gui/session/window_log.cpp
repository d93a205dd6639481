#include "app/gui/session/window_log.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log_file.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace placelens::gui {
namespace {

std::shared_ptr<SharedLogFile> windowLogFile;

/// Opens the log file in the cache directory. On failure, sets `cacheError` and returns an in-memory log.
std::shared_ptr<SharedLogFile> openWindowLogFile(std::string& cacheError)
try {
    std::filesystem::create_directories(getUserCacheDirectory());
    return std::make_shared<SharedLogFile>(getUserCacheDirectory() / "window.log");
} catch (const std::exception& error) {
    cacheError = error.what();
    return SharedLogFile::createInMemory();
}

} // namespace

void startWindowLog(std::span<const char* const> commandLine, bool isVerbose)
{
    std::signal(SIGXFSZ, SIG_IGN); // Otherwise a log that exceeds the file size limit would terminate the process.
    std::string cacheError;
    windowLogFile = openWindowLogFile(cacheError);
    ::setenv(kSharedLogVariable, windowLogFile->getDescriptorPath().c_str(), 1);
    std::vector sinks{createSharedLogSink(windowLogFile)};
    if (isVerbose)
        sinks.push_back({[](std::string_view line) { std::fwrite(line.data(), 1, line.size(), stderr); }});
    startLogging(sinks, commandLine);
    if (!cacheError.empty())
        logWarning("The log is kept in memory: {}", cacheError);
}

void saveWindowLog(const std::filesystem::path& outputPath)
{
    const std::string text = windowLogFile ? windowLogFile->readText() : "";
    if (text.empty())
        throw Error("the log is empty. Check that the file system of {} has free space.",
                    getUserCacheDirectory().string());
    checkOutputKind(outputPath, kLogFileKind);
    writeFileAtomically(outputPath, text);
}

} // namespace placelens::gui
