#include "app/cli/command_line.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/log.h"

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv)
{
    using namespace placelens::cli;
    installSignalHandlers();
    int exitStatus = EXIT_FAILURE;
    try {
        exitStatus = executeCommandLine(argc, argv);
    } catch (const std::exception& error) {
        const std::string message = placelens::describeException(error);
        placelens::logWarning("The command failed: {}", message);
        printMessage(message);
    }
    placelens::logInfo("Exit status {}", exitStatus);
    // Skips static destructors: destroying ONNX's two schema registries would add about 17% to the `place` latency.
    std::fflush(nullptr);
    std::quick_exit(exitStatus);
}
