#include "app/service/remote/exit_messages.h"

#include "core/base/text.h"

#include <fmt/ranges.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <ranges>

namespace placelens::worker {

std::string formatErrorOutput(std::string_view errorOutput)
{
    constexpr std::size_t kMaxLength = 400;
    std::string text;
    for (const std::string_view line : splitAndTrim(errorOutput, '\n') | std::views::reverse) {
        if (line.empty() || line.starts_with("@@@"))
            continue;
        if (!text.empty() && text.size() + line.size() > kMaxLength)
            break;
        text.insert(0, ' ' + escapeUnprintable(line.substr(0, kMaxLength)));
    }
    return text;
}

std::string describeLoginFailure(const std::string& host, int waitStatus, std::string_view errorOutput)
{
    const std::string details = formatErrorOutput(errorOutput);
    const std::string manualLogin = fmt::format("`ssh {}` in a terminal", quoteForShell(host));
    if (WIFEXITED(waitStatus) && (WEXITSTATUS(waitStatus) == 126 || WEXITSTATUS(waitStatus) == 127))
        return fmt::format("cannot run ssh to connect to {}. Install the OpenSSH client, or correct PLACELENS_SSH.{}",
                           host, details);
    if (errorOutput.contains("HOST IDENTIFICATION HAS CHANGED") || errorOutput.contains("has changed and you have"))
        return fmt::format("cannot connect to {}: its host key has changed, so it may be another machine. Run {} for "
                           "the details.",
                           host, manualLogin);
    if (errorOutput.contains("Host key verification failed"))
        return fmt::format("cannot connect to {}: its host key is not known. Run {} to check and accept the key.", host,
                           manualLogin);
    if (errorOutput.contains("Permission denied (") || errorOutput.contains("Too many authentication failures"))
        return fmt::format("cannot log in to {}. Check that {} succeeds, and add its key to ssh-agent.{}", host,
                           manualLogin, details);
    return fmt::format("cannot connect to {}:{}", host, details.empty() ? " ssh ended with no message." : details);
}

std::string describeWorkerExit(const Request& request, std::string_view stage, int waitStatus,
                               std::string_view errorOutput)
{
    constexpr int kShellSignalBase = 128; // A host's shell reports signal N as the exit status 128 + N.
    int signalNumber = WIFSIGNALED(waitStatus) ? WTERMSIG(waitStatus) : 0;
    if (!request.host.empty() && WIFEXITED(waitStatus) && WEXITSTATUS(waitStatus) > kShellSignalBase)
        signalNumber = WEXITSTATUS(waitStatus) - kShellSignalBase;

    std::string message = signalNumber != 0
                              ? fmt::format("The worker process crashed (signal {})", signalNumber)
                              : fmt::format("The worker process exited (status {})", WEXITSTATUS(waitStatus));
    if (!request.host.empty())
        message += " on " + request.host;
    message += fmt::format(" in the stage '{}'", escapeUnprintable(stage));
    if (request.runtime.isExternal())
        message += ", with the runtime " + request.runtime.name;
    if (!request.runtime.libraryPath.empty())
        message += " from " + request.runtime.libraryPath;
    if (!request.runtime.providers.empty())
        message +=
            fmt::format(" and the provider{} {}", request.runtime.providers.size() > 1 ? "s" : "",
                        fmt::join(request.runtime.providers | std::views::transform(&RuntimeProvider::name), ", "));
    if (signalNumber != 0)
        message += fmt::format(": {}", ::strsignal(signalNumber));
    if (signalNumber == SIGKILL)
        message += ", as when the machine runs out of memory";
    return message + '.' + formatErrorOutput(errorOutput);
}

} // namespace placelens::worker
