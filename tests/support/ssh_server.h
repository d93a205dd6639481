#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace placelens::test {

/// An sshd on a free loopback port, with its own keys, configuration and home directory. While it exists,
/// PLACELENS_SSH connects every destination to it. The built `placelens` is on the PATH of its sessions.
class SshServer
{
public:
    SshServer();
    ~SshServer();
    SshServer(const SshServer&) = delete;
    SshServer& operator=(const SshServer&) = delete;

    std::string getDestination() const { return m_destination; }

    /// Kills sshd and its sessions, which drops their connections. The commands that they run are not signalled.
    void kill();

    /// Suspends sshd and its sessions, so that their connections stay open and carry nothing.
    void suspend() const;

    /// Holds known_hosts, authorized_keys, client_key.pub, and the sessions' bin (first on their PATH) and home.
    const std::filesystem::path& getDirectory() const { return m_directory; }

    /// The processes that sessions have started, and that are still running.
    std::vector<pid_t> listRemoteProcesses() const;

private:
    bool startServer(int port);
    void sendSignal(int signalNumber) const;

    std::string m_destination = "test-server";
    std::filesystem::path m_directory;
    pid_t m_pid = 0;
};

} // namespace placelens::test
