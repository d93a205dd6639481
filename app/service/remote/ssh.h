#pragma once

#include "app/service/remote/subprocess.h"
#include "core/base/progress.h"

#include <memory>

namespace placelens::worker {

/// The prefix of the progress stage during which ssh may prompt on the terminal.
inline constexpr std::string_view kLoginStagePrefix = "Connecting to ";

/// Lets ssh prompt on this process's terminal. Otherwise it uses its askpass program, or the login fails.
void enableTerminalPrompts();

/// The time after which either side closes a connection that carries no bytes: PLACELENS_SSH_TIMEOUT, or a minute.
std::chrono::seconds getSshTimeout();

/// A POSIX shell script that runs on a host, through the system's ssh or PLACELENS_SSH.
class RemoteScript
{
public:
    /// Logs in to `host`, and waits until `script` starts. In `script`, $cache is the host's getRemoteCacheDirectory().
    /// `script` must be one line without single quotes, backslashes or '!', which login shells quote differently.
    RemoteScript(const std::string& host, std::string_view script, const ProgressCallback& progress);

    /// The script first reads one line, so that its output cannot mix with the login's. This call sends that line.
    void start();

    Subprocess& getProcess() { return *m_process; }

    /// Throws Error if this program cannot run on the host's operating system and CPU architecture.
    void requireSamePlatform() const;

    /// Throws Error if ssh has lost the connection, or if the connection has been idle for getSshTimeout().
    void checkConnection() const;

private:
    void waitForLogin(const ProgressCallback& progress);

    std::string m_host;
    std::string m_platform;
    std::unique_ptr<Subprocess> m_process;
};

} // namespace placelens::worker
