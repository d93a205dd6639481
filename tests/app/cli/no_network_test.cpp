#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace placelens::test {
namespace {

/// Installs a seccomp filter: this process and any program that it executes receive SIGSYS on creating a socket.
void forbidSockets()
{
    std::array<sock_filter, 4> instructions{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{instructions.size(), instructions.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        std::abort();
}

/// The environment enables telemetry, and has none of the variables by which ONNX Runtime detects a CI machine.
void executeVerifiedRun(const std::filesystem::path& homeDirectory)
{
    const std::string program = getExecutableDirectory() / "placelens";
    const std::string homeVariable = "HOME=" + homeDirectory.string();
    const std::array<const char*, 3> environment{homeVariable.c_str(), "ORT_DISABLE_TELEMETRY=0", nullptr};
    forbidSockets();
    ::execle(program.c_str(), program.c_str(), "run", "sample:cnn", "--target", "cpu", "--verify", "-o", "/dev/null",
             nullptr, environment.data());
}

TEST(NetworkTest, FilterKillsProcessThatCreatesSocket)
{
    EXPECT_EXIT((forbidSockets(), ::socket(AF_UNIX, SOCK_STREAM, 0)), testing::KilledBySignal(SIGSYS), "");
}

TEST(NetworkTest, VerifiedRunOpensNoSocketAndStoresNoTelemetry)
{
    const std::filesystem::path homeDirectory = makeScratchPath("");
    std::filesystem::create_directory(homeDirectory);
    EXPECT_EXIT(executeVerifiedRun(homeDirectory), testing::ExitedWithCode(0), "verification passed");
    for (const auto& entry : std::filesystem::recursive_directory_iterator(homeDirectory)) {
        if (entry.is_regular_file()) {
            EXPECT_THAT(entry.path().lexically_relative(homeDirectory).string(), testing::HasSubstr("/placelens/"));
        }
    }
}

} // namespace
} // namespace placelens::test
