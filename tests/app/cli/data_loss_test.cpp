#include "core/base/file_descriptor.h"
#include "core/model/tensor_file.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

namespace placelens::test {
namespace {

using testing::HasSubstr;

TEST(InterruptTest, ErasesProgressLineAndPreservesExistingOutput)
{
    const std::filesystem::path directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    const auto output = directory / "run.json";
    ASSERT_EQ(runPlacelens({"place", "sample:cnn", "--target", "z17", "-o", output}).exitCode, 0);
    const std::string originalContent = readFile(output);
    const FileDescriptor terminalMaster("/dev/ptmx", O_RDWR | O_NOCTTY);
    ASSERT_EQ(::unlockpt(terminalMaster.getFd()), 0);
    const std::string program = getExecutableDirectory() / "placelens";

    pid_t child = 0;
    {
        const FileDescriptor terminalSlave(::ptsname(terminalMaster.getFd()), O_RDWR | O_NOCTTY);
        child = ::fork();
        if (child == 0) {
            ::dup2(terminalSlave.getFd(), STDERR_FILENO);
            std::signal(SIGINT, SIG_DFL);
            ::execl(program.c_str(), program.c_str(), "run", "sample:cnn", "--target", "z17", "--repeat", "1000000",
                    "-o", output.c_str(), nullptr);
            ::_exit(1);
        }
    }
    ASSERT_GT(child, 0);
    std::string terminalOutput;
    for (char c = 0; ::read(terminalMaster.getFd(), &c, 1) == 1; terminalOutput += c) {
        if (terminalOutput.empty())
            ::kill(child, SIGINT);
    }
    int status = 0;
    ::waitpid(child, &status, 0);

    EXPECT_EQ(WTERMSIG(status), SIGINT);
    EXPECT_THAT(terminalOutput, testing::EndsWith("\r\033[K"));
    EXPECT_EQ(readFile(output), originalContent);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory), {}), 1);
}

TEST(FullDiskTest, FailsAndPreservesExistingOutputInEveryFormat)
{
    for (const std::string format : {"json", "table", "csv", "trace", "onnx-mlir", "onnxruntime"}) {
        const std::string output = makeScratchPath(".out");
        const std::string target = format == "onnxruntime" ? "nvidia-t4" : "z17";
        ASSERT_EQ(runPlacelens({"place", "sample:cnn", "--target", target, "--format", format, "-o", output}).exitCode,
                  0);
        const std::string originalContent = readFile(output);
        const ProcessResult result =
            runPlacelens({"-c", R"(ulimit -f 1; exec "$@")", "sh", getExecutableDirectory() / "placelens", "place",
                          "sample:encoder", "--target", target, "--format", format, "-o", output},
                         "/bin/sh");
        EXPECT_EQ(result.exitCode, 1) << format;
        EXPECT_THAT(result.stderrText, HasSubstr("File too large"));
        EXPECT_EQ(readFile(output), originalContent);
    }
}

TEST(ExportTest, NeverOverwritesInputThroughSymlink)
{
    const std::filesystem::path directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    const std::string model = writeModel("g (float[2] x) => (float[2] y) { [act] y = Relu(x) }");
    const std::string tensor = directory / "input_0.pb";
    writeTensorFile(tensor, "x", Tensor::fromVector(DataType::Float32, {2}, std::vector<float>{1, 2}));
    const std::string target = makeScratchPath(".json");
    std::filesystem::copy(getResourceDirectory() / "targets" / "z17.json", target);
    const std::string plan = makeScratchPath(".json");
    ASSERT_EQ(runPlacelens({"place", model, "--target", target, "-o", plan}).exitCode, 0);
    const std::string log = makeScratchPath(".log");
    writeFileAtomically(log, "==PERF-REPORT==, onnx.Relu, act, after, 0.001, 0.001\n");
    const std::string measuredFile = makeScratchPath(".json");
    ASSERT_EQ(runPlacelens({"import", plan, log, "-o", measuredFile}).exitCode, 0);

    const std::vector<std::pair<std::string, std::vector<std::string>>> inputsAndArguments = {
        {model, {"place", plan}},
        {target, {"place", plan}},
        {plan, {"place", plan, "--format", "csv"}},
        {tensor, {"run", plan, "--inputs", directory, "--repeat", "1"}},
        {log, {"import", plan, log}},
        {measuredFile, {"refit", measuredFile}},
        {target, {"refit", measuredFile}},
    };
    for (auto [input, arguments] : inputsAndArguments) {
        const std::string originalContent = readFile(input);
        const std::string alias = makeScratchPath("");
        std::filesystem::create_symlink(input, alias);
        arguments.insert(arguments.end(), {"-o", alias});
        EXPECT_THAT(runPlacelens(arguments).stderrText, HasSubstr("is an input")) << input;
        EXPECT_EQ(readFile(input), originalContent);
    }
}

} // namespace
} // namespace placelens::test
