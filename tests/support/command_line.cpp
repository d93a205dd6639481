#include "tests/support/command_line.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "tests/support/models.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace placelens::test {

ProcessResult runPlacelens(std::vector<std::string> arguments, const std::filesystem::path& program)
{
    arguments.insert(arguments.begin(), program);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments)
        argv.push_back(argument.data());
    argv.push_back(nullptr);

    const auto stdoutPath = makeScratchPath(".out");
    const auto stderrPath = makeScratchPath(".err");
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, stdoutPath.c_str(), O_WRONLY | O_CREAT, 0600);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, stderrPath.c_str(), O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    const int spawnError = ::posix_spawn(&child, argv.front(), &actions, nullptr, argv.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    if (spawnError != 0 || ::waitpid(child, &status, 0) != child)
        throw Error("cannot run {}", arguments.front());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), readFile(stdoutPath), readFile(stderrPath)};
}

} // namespace placelens::test
