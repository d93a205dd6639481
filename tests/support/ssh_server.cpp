#include "tests/support/ssh_server.h"

#include "core/base/error.h"
#include "core/base/file_descriptor.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"
#include "tests/support/test_dependencies.h"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

namespace placelens::test {
namespace {

int findFreePort()
{
    const int socketFd = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {::htonl(INADDR_LOOPBACK)}};
    socklen_t addressLength = sizeof(address);
    const bool isBound = ::bind(socketFd, reinterpret_cast<sockaddr*>(&address), addressLength) == 0 &&
                         ::getsockname(socketFd, reinterpret_cast<sockaddr*>(&address), &addressLength) == 0;
    ::close(socketFd);
    if (!isBound)
        throw Error("cannot bind a loopback port.");
    return ::ntohs(address.sin_port);
}

/// Returns the content of /proc/PID/`name` for each process.
std::map<pid_t, std::string> readProcessFiles(std::string_view name)
{
    std::map<pid_t, std::string> contents;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        if (const auto pid = parseNumber<pid_t>(entry.path().filename().native())) {
            std::ostringstream content;
            content << std::ifstream(entry.path() / name).rdbuf();
            contents[*pid] = content.str();
        }
    }
    return contents;
}

} // namespace

SshServer::SshServer()
    : m_directory(makeScratchPath("-sshd"))
{
    const std::filesystem::path programDirectory = getTestEnvironmentPrefix() / "bin";
    std::filesystem::create_directories(m_directory / "bin");
    std::filesystem::create_directory(m_directory / "home");
    std::filesystem::create_symlink(getExecutableDirectory() / "placelens", m_directory / "bin/placelens");
    for (const char* name : {"host_key", "client_key"})
        runPlacelens({"-q", "-t", "ed25519", "-N", "", "-f", m_directory / name}, programDirectory / "ssh-keygen");
    std::filesystem::copy_file(m_directory / "client_key.pub", m_directory / "authorized_keys");
    writeFileAtomically(m_directory / "known_hosts", m_destination + ' ' + readFile(m_directory / "host_key.pub"));

    // Another process may take the port before sshd binds it.
    int port = findFreePort();
    for (int attemptCount = 1; !startServer(port); ++attemptCount, port = findFreePort()) {
        if (attemptCount == 5)
            throw Error("cannot start sshd: {}", readFile(m_directory / "sshd.log"));
    }
    writeFileAtomically(m_directory / "ssh_config", fmt::format(R"(HostName 127.0.0.1
Port {1}
User tester
HostKeyAlias {2}
IdentityFile "{0}/client_key"
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile "{0}/known_hosts"
GlobalKnownHostsFile /dev/null
BatchMode yes
)",
                                                                m_directory.string(), port, m_destination));
    const std::string command = fmt::format("{} -F {}", quoteForShell((programDirectory / "ssh").string()),
                                            quoteForShell((m_directory / "ssh_config").string()));
    ::setenv("PLACELENS_SSH", command.c_str(), 1);
}

SshServer::~SshServer()
{
    kill();
    ::unsetenv("PLACELENS_SSH");
}

void SshServer::kill()
{
    sendSignal(SIGKILL);
    if (m_pid > 0)
        ::waitpid(m_pid, nullptr, 0);
    m_pid = 0;
}

void SshServer::suspend() const
{
    sendSignal(SIGSTOP);
}

std::vector<pid_t> SshServer::listRemoteProcesses() const
{
    std::vector<pid_t> pids;
    for (const auto& [pid, environment] : readProcessFiles("environ")) {
        if (environment.contains(fmt::format("PATH={}/bin:", m_directory.string())))
            pids.push_back(pid);
    }
    return pids;
}

bool SshServer::startServer(int port)
{
    const std::string configPath = m_directory / "sshd_config";
    writeFileAtomically(configPath, fmt::format(R"(ListenAddress 127.0.0.1:{1}
HostKey "{0}/host_key"
AuthorizedKeysFile "{0}/authorized_keys"
AuthenticationMethods publickey
StrictModes no
PidFile none
DisableForwarding yes
SetEnv "PATH={0}/bin:/usr/bin:/bin"
)",
                                                m_directory.string(), port));
    const std::string program = getTestEnvironmentPrefix() / "bin/sshd";
    const std::string homeVariable = "HOME=" + (m_directory / "home").string();
    const std::array<const char*, 3> environment{"LD_PRELOAD=" SSHD_ACCOUNT_LIBRARY, homeVariable.c_str(), nullptr};
    const FileDescriptor logFile(m_directory / "sshd.log", O_WRONLY | O_CREAT | O_TRUNC);
    const pid_t pid = ::fork();
    if (pid == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::dup2(logFile.getFd(), STDOUT_FILENO);
        ::dup2(logFile.getFd(), STDERR_FILENO);
        ::execle(program.c_str(), program.c_str(), "-D", "-e", "-f", configPath.c_str(), nullptr, environment.data());
        ::_exit(EXIT_FAILURE);
    }
    while (pid > 0 && ::waitpid(pid, nullptr, WNOHANG) == 0) {
        if (readFile(m_directory / "sshd.log").contains("Server listening")) {
            m_pid = pid;
            return true;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return false;
}

void SshServer::sendSignal(int signalNumber) const
{
    if (m_pid <= 0)
        return;
    // Each session has its own process group, so sessions are found as the descendants that run an sshd program.
    const std::map<pid_t, std::string> statuses = readProcessFiles("status");
    std::vector<pid_t> pids{m_pid};
    for (std::size_t index = 0; index < pids.size(); ++index) {
        for (const auto& [pid, status] : statuses) {
            if (status.starts_with("Name:\tsshd") && status.contains(fmt::format("\nPPid:\t{}\n", pids[index])))
                pids.push_back(pid);
        }
    }
    for (const pid_t pid : pids)
        ::kill(pid, signalNumber);
}

} // namespace placelens::test
