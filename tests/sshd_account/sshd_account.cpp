// Preloaded into the tests' sshd, which then sees one unprivileged account whose home directory is $HOME. It therefore
// reads nothing in the user's home directory, and needs no privilege separation user when the tests run as root.

#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): glibc's functions.
extern "C" {

uid_t getuid() noexcept
{
    const auto realId = static_cast<uid_t>(::syscall(SYS_getuid));
    return realId == 0 ? 1000 : realId;
}

uid_t geteuid() noexcept
{
    return getuid();
}

passwd* getpwuid(uid_t /*userId*/)
{
    static passwd account{.pw_name = ::strdup("tester"),
                          .pw_passwd = ::strdup("*"),
                          .pw_uid = getuid(),
                          .pw_gid = ::getgid(),
                          .pw_gecos = ::strdup(""),
                          .pw_dir = std::getenv("HOME"),
                          .pw_shell = ::strdup("/bin/sh")};
    return &account;
}

passwd* getpwnam(const char* name)
{
    return std::strcmp(name, "tester") == 0 ? getpwuid(0) : nullptr;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
