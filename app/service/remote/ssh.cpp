#include "app/service/remote/ssh.h"

#include "app/service/remote/exit_messages.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace placelens::worker {
namespace {

constexpr std::string_view kPlatformPrefix = "placelens-platform ";
constexpr int kSshFailureStatus = 255;
constexpr int kLoginTimeoutFactor = 3; // The user may have to type a password.

std::atomic<bool> areTerminalPromptsEnabled;

std::vector<std::string> makeSshArguments(const std::string& host, std::string_view script)
{
    if (host.starts_with('-') || escapeUnprintable(host) != host)
        throw Error("'{}' is not an SSH destination. Expected [USER@]HOST, an ssh:// URI, or a Host of the ssh config.",
                    escapeUnprintable(host));
    const char* configuredCommand = std::getenv("PLACELENS_SSH");
    const std::string command = configuredCommand && *configuredCommand ? configuredCommand : "ssh";
    // A simple command replaces the shell, so that signals reach ssh. `env` handles leading assignments.
    const bool isSimpleCommand = command.find_first_of(";&|(\n") == std::string::npos;
    const std::string remoteScript = fmt::format(
        R"sh(echo "{}$(uname -sm)"; read -r line || exit; case $XDG_CACHE_HOME in /*) cache=$XDG_CACHE_HOME;; )sh"
        R"(*) cache=$HOME/.cache;; esac; cache=$cache/placelens/remote; {})",
        kPlatformPrefix, script);
    // -T, because a pseudo-terminal would alter the byte stream.
    return {"/bin/sh",
            "-c",
            fmt::format(R"({}{} "$@")", isSimpleCommand ? "exec env " : "", command),
            "sh",
            "-T",
            "--",
            host,
            "exec sh -c " + quoteForShell(remoteScript)};
}

} // namespace

void enableTerminalPrompts()
{
    areTerminalPromptsEnabled = true;
}

std::chrono::seconds getSshTimeout()
{
    const char* text = std::getenv("PLACELENS_SSH_TIMEOUT");
    const int seconds = text ? parseNumber<int>(text).value_or(0) : 60;
    if (seconds < 1 || seconds > 86400)
        throw Error("PLACELENS_SSH_TIMEOUT is '{}'; expected 1 to 86400 seconds.", text);
    return std::chrono::seconds(seconds);
}

RemoteScript::RemoteScript(const std::string& host, std::string_view script, const ProgressCallback& progress)
    : m_host(host)
{
    std::vector<std::string> arguments = makeSshArguments(host, script);
    progress(std::string(kLoginStagePrefix) + m_host, 0);
    m_process = std::make_unique<Subprocess>(std::move(arguments), areTerminalPromptsEnabled
                                                                       ? Subprocess::TerminalAccess::Inherited
                                                                       : Subprocess::TerminalAccess::Detached);
    const LogTimer timer;
    waitForLogin(progress);
    logInfo("Connected to {} ({}) in {}", m_host, m_platform, timer.formatElapsedTime());
}

void RemoteScript::start()
{
    m_process->queueInput("\n");
}

void RemoteScript::requireSamePlatform() const
{
    utsname system{};
    ::uname(&system);
    if (const std::string localPlatform = fmt::format("{} {}", system.sysname, system.machine);
        m_platform != localPlatform)
        throw Error("{} is a {} machine, so this PlaceLens, which is built for {}, cannot be copied to it. Install "
                    "PlaceLens " PLACELENS_VERSION " there, with `placelens` on the PATH.",
                    m_host, escapeUnprintable(m_platform), localPlatform);
}

void RemoteScript::checkConnection() const
{
    const std::optional<int> status = m_process->getWaitStatus();
    if (status && (!WIFEXITED(*status) || WEXITSTATUS(*status) == kSshFailureStatus))
        throw Error("the connection to {} was lost.{}", m_host, formatErrorOutput(m_process->getErrorOutput()));
    if (!status && m_process->getIdleTime() > getSshTimeout())
        throw Error("the connection to {} was lost: the host has not responded for {} s.", m_host,
                    getSshTimeout().count());
}

void RemoteScript::waitForLogin(const ProgressCallback& progress)
{
    const std::chrono::seconds timeout = kLoginTimeoutFactor * getSshTimeout();
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (std::string output;;) {
        progress(std::string(kLoginStagePrefix) + m_host, 0);
        output += m_process->exchangeBytes();
        // The shell's startup files may print anything before the script starts.
        if (const std::size_t offset = output.find(kPlatformPrefix);
            offset != std::string::npos && output.ends_with('\n')) {
            m_platform = trimWhitespace(std::string_view(output).substr(offset + kPlatformPrefix.size()));
            return;
        }
        if (const std::optional<int> status = m_process->getWaitStatus())
            throw Error("{}", describeLoginFailure(m_host, *status, m_process->getErrorOutput() + output));
        if (std::chrono::steady_clock::now() > deadline)
            throw Error("cannot connect to {}: the login has not completed after {} s.{}", m_host, timeout.count(),
                        formatErrorOutput(m_process->getErrorOutput()));
    }
}

} // namespace placelens::worker
