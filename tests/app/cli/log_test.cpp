#include "core/base/files.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(LogTest, VerboseLeavesStandardOutputUnchanged)
{
    const ProcessResult quietResult = runPlacelens({"place", "sample:cnn", "--target", "z17"});
    const ProcessResult verboseResult = runPlacelens({"place", "sample:cnn", "--target", "z17", "--verbose"});
    ASSERT_EQ(verboseResult.exitCode, 0) << verboseResult.stderrText;
    EXPECT_EQ(verboseResult.stdoutText, quietResult.stdoutText);
    EXPECT_THAT(verboseResult.stderrText, HasSubstr("[info]"));
    EXPECT_THAT(quietResult.stderrText, testing::Not(HasSubstr("[info]")));
}

TEST(LogTest, LogFileStartsWithCommandLineAndNamesStages)
{
    const std::string path = makeScratchPath(".log");
    const ProcessResult result = runPlacelens(
        {"run", "sample:encoder", "--target", "z17", "--dim", "seq=8", "--repeat", "1", "--log-file", path});
    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    EXPECT_THAT(result.stderrText, testing::Not(HasSubstr("[info]")));
    const std::string text = readFile(path);
    EXPECT_THAT(text.substr(0, text.find('\n')),
                AllOf(HasSubstr(PLACELENS_VERSION), HasSubstr("run sample:encoder --target z17")));
    EXPECT_THAT(text, AllOf(HasSubstr("Opened the model"), testing::ContainsRegex("Bound the dimensions .*seq=8"),
                            HasSubstr("Initialized the target z17"), HasSubstr("Estimated the costs"),
                            HasSubstr("Solved the placement"), HasSubstr("Ran the plan"), HasSubstr("Exit status 0")));
}

TEST(LogTest, LogFileReplacesEarlierLogAndRecordsEscapedError)
{
    const std::string path = makeScratchPath(".log");
    ASSERT_EQ(runPlacelens({"targets", "--format", "json", "--log-file", path}).exitCode, 0);
    EXPECT_EQ(runPlacelens({"place", "missing\x1b.onnx", "--log-file", path}).exitCode, 1);
    EXPECT_THAT(readFile(path), AllOf(HasSubstr("The command failed: "), HasSubstr(R"(missing\x1b.onnx)"),
                                      testing::Not(HasSubstr("\x1b")), testing::Not(HasSubstr("--format json"))));
}

TEST(LogTest, LogFileDoesNotOverwriteFileOfAnotherKind)
{
    const std::string path = makeScratchPath(".log");
    writeFileAtomically(path, "[info] Another program's log\n");
    const ProcessResult result = runPlacelens({"targets", "--log-file", path});
    EXPECT_EQ(result.exitCode, 1);
    EXPECT_THAT(result.stderrText, HasSubstr("is not a PlaceLens log"));
    EXPECT_EQ(readFile(path), "[info] Another program's log\n");
}

TEST(LogTest, UnwritableLogFileFailsCommand)
{
    const ProcessResult result = runPlacelens({"targets", "--log-file", makeScratchPath("-missing") / "a.log"});
    EXPECT_EQ(result.exitCode, 1);
    EXPECT_THAT(result.stderrText, HasSubstr("cannot write the log"));
}

} // namespace
} // namespace placelens::test
