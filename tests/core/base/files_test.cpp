#include "core/base/file_descriptor.h"
#include "core/base/files.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

namespace placelens::test {
namespace {

TEST(FilesTest, FailedWritePreservesExistingFile)
{
    const std::filesystem::path directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    writeFileAtomically(directory / "plan.json", "old");

    rlimit originalLimit{};
    ::getrlimit(RLIMIT_FSIZE, &originalLimit);
    const rlimit reducedLimit{100, originalLimit.rlim_max};
    std::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &reducedLimit);
    const std::string error =
        captureErrorMessage([&] { writeFileAtomically(directory / "plan.json", std::string(1000, 'x')); });
    ::setrlimit(RLIMIT_FSIZE, &originalLimit);

    EXPECT_THAT(error, testing::HasSubstr("File too large"));
    EXPECT_EQ(readFile(directory / "plan.json"), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory), {}), 1);
}

TEST(FilesTest, KillDuringWritePreservesExistingFile)
{
    const std::filesystem::path directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    writeFileAtomically(directory / "plan.json", "old");

    const pid_t child = ::fork();
    if (child == 0) {
        const rlimit reducedLimit{100, 100};
        std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
        ::setrlimit(RLIMIT_FSIZE, &reducedLimit);
        captureErrorMessage([&] { writeFileAtomically(directory / "plan.json", std::string(1000, 'x')); });
        ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);

    EXPECT_EQ(WTERMSIG(status), SIGKILL);
    EXPECT_EQ(readFile(directory / "plan.json"), "old");
    const bool supportsTmpfile = FileDescriptor(directory, O_WRONLY | O_TMPFILE).getFd() >= 0;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory), {}), supportsTmpfile ? 1 : 2);
}

TEST(FilesTest, WritePreservesSymlinksAndPermissions)
{
    using std::filesystem::perms;
    const auto file = makeScratchPath(".json");
    const auto link = makeScratchPath(".json");
    std::filesystem::create_symlink(file.filename(), link);
    writeFileAtomically(link, "first");
    std::filesystem::permissions(file, perms::owner_read | perms::owner_write);
    writeFileAtomically(link, "second");

    EXPECT_TRUE(std::filesystem::is_symlink(link));
    EXPECT_EQ(readFile(file), "second");
    EXPECT_EQ(std::filesystem::status(file).permissions(), perms::owner_read | perms::owner_write);

    const auto symlinkLoop = makeScratchPath("");
    std::filesystem::create_symlink(symlinkLoop, symlinkLoop);
    EXPECT_THAT(captureErrorMessage([&] { writeFileAtomically(symlinkLoop, ""); }),
                testing::HasSubstr("symbolic links"));
}

TEST(FilesTest, WriteToOpenDescriptorAppends)
{
    const auto log = makeScratchPath(".log");
    writeFileAtomically(log, "earlier, ");
    const FileDescriptor appendDescriptor(log, O_WRONLY | O_APPEND);
    writeFileAtomically(fmt::format("/dev/fd/{}", appendDescriptor.getFd()), "later");
    EXPECT_EQ(readFile(log), "earlier, later");
}

TEST(FilesTest, ReadTextFileDecodesUtf8AndUtf16)
{
    using namespace std::string_view_literals;
    const auto path = makeScratchPath(".txt");
    for (const std::string_view bytes :
         {"{é😀"sv, "\xEF\xBB\xBF{é😀"sv, "\xFF\xFE{\0\xE9\0\x3D\xD8\0\xDE"sv, "\xFE\xFF\0{\0\xE9\xD8\x3D\xDE\0"sv}) {
        writeFileAtomically(path, bytes);
        EXPECT_EQ(readTextFile(path), "{é😀");
        EXPECT_TRUE(isJsonObjectFile(path));
    }
    writeFileAtomically(path, "\xFF\xFE\0\xDE{\0"sv);
    EXPECT_THAT(captureErrorMessage([&] { readTextFile(path); }), testing::HasSubstr("Save it as UTF-8"));
}

} // namespace
} // namespace placelens::test
