#include "app/service/placement_file.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/model/tensor_file.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class OutputFileTest : public testing::Test
{
protected:
    void SetUp() override { std::filesystem::create_directory(directory); }

    static void expectSuccess(const std::vector<std::string>& arguments)
    {
        const ProcessResult result = runPlacelens(arguments);
        EXPECT_EQ(result.exitCode, 0) << result.stderrText;
    }

    static void expectPreserved(const std::filesystem::path& file, const std::vector<std::string>& arguments)
    {
        const std::string content = readFile(file);
        const ProcessResult result = runPlacelens(arguments);
        EXPECT_EQ(result.exitCode, 1) << testing::PrintToString(arguments);
        EXPECT_THAT(result.stderrText, HasSubstr(file.filename().string()));
        EXPECT_EQ(readFile(file), content);
    }

    std::string writeInput(std::int64_t elementCount) const
    {
        writeTensorFile(directory / "x.pb", "",
                        Tensor::fromVector(DataType::Float32, {elementCount}, std::vector<float>(elementCount, -2)));
        return directory;
    }

    std::string writeProfile() const
    {
        const std::string path = directory / "profile.json";
        writeFileAtomically(path, R"([
{"cat":"Node","pid":1,"tid":1,"dur":20,"ts":5,"ph":"X","name":"act_kernel_time",
 "args":{"op_name":"Abs","provider":"CPUExecutionProvider"}},
{"cat":"Session","pid":1,"tid":1,"dur":30,"ts":0,"ph":"X","name":"model_run","args":{}}])");
        return path;
    }

    std::filesystem::path directory = makeScratchPath("");
    std::string model = writeModel("g (float[n] x) => (float[n] y) { [act] y = Abs(x) }");
    std::string plan = directory / "plan.json";
};

TEST_F(OutputFileTest, EachFormatOverwritesOnlySameFileKind)
{
    const auto makeArguments = [&](const std::string& format, const std::string& file) {
        const std::string target = format == "onnxruntime" ? "nvidia-t4" : "z17";
        return std::vector<std::string>{"place", model, "--target", target, "--format", format, "-o", directory / file};
    };
    std::filesystem::copy(model, directory / "model");
    writeFileAtomically(directory / "data", "a,b\n1,2\n");
    writeFileAtomically(directory / "settings", R"({"hidden_size": 768})");
    const std::vector<std::string> formats = {"json", "table", "csv", "trace", "onnx-mlir", "onnxruntime"};
    for (const std::string& format : formats) {
        writeFileAtomically(directory / format, ""); // An empty file, as mktemp creates.
        expectSuccess(makeArguments(format, format));
        expectSuccess(makeArguments(format, format));
    }
    for (const std::string& format : formats) {
        for (const std::string file : {"model", "data", "settings", format == "json" ? "onnx-mlir" : "json"})
            expectPreserved(directory / file, makeArguments(format, file));
    }
    std::filesystem::rename(directory / "onnxruntime", directory / "kept");
    expectPreserved(directory / "kept", makeArguments("onnxruntime", "kept"));
}

TEST_F(OutputFileTest, ExtensionSelectsTheFormat)
{
    for (const auto& [file, expectedPrefix] : std::map<std::string, std::string>{
             {"a.csv", "kind,index"}, {"b.CSV", "kind,index"}, {"a.txt", "cnn.onnx"}, {"a.onnx", "\x08"}, {"a", "{"}}) {
        const auto copy = directory / "cnn.onnx";
        std::filesystem::copy(model, copy, std::filesystem::copy_options::skip_existing);
        expectSuccess({"place", copy, "--target", "nvidia-t4", "-o", directory / file});
        EXPECT_THAT(readFile(directory / file), StartsWith(expectedPrefix)) << file;
    }
}

TEST_F(OutputFileTest, SweepCsvHasTheTotalsOfTheJsonReport)
{
    for (const std::string file : {"sweep.json", "sweep.csv", "sweep.csv"})
        expectSuccess({"sweep", model, "n=64,4096", "--target", "z17", "-o", directory / file});
    const Json points = readJsonFile(directory / "sweep.json")["sweep"]["points"];
    const std::string csv = readFile(directory / "sweep.csv");
    const auto lines = splitAndTrim(trimWhitespace(csv), '\n');
    ASSERT_EQ(lines.size(), 3);
    const auto header = splitAndTrim(lines[0], ',');
    const auto column = static_cast<std::size_t>(std::ranges::find(header, "optimal_us") - header.begin());
    for (std::size_t index = 0; index < 2; ++index) {
        const auto cells = splitAndTrim(lines[index + 1], ',');
        EXPECT_EQ(cells.at(1), points[index]["size"].dump());
        EXPECT_EQ(parseNumber<double>(cells.at(column)), points[index]["totals_us"]["optimal"].get<double>());
    }
}

TEST_F(OutputFileTest, SavedOutputsReplaceOnlyEarlierSavedOutputs)
{
    const std::vector<std::string> runArguments = {
        "run", model, "--target", "z17", "--repeat", "1", "--inputs", writeInput(3), "--save-outputs", directory};
    const auto output = directory / "output_0.pb";
    writeTensorFile(output, "y", Tensor::fromVector<float>(DataType::Float32, {3}, {7, 7, 7}));
    expectPreserved(output, runArguments);

    std::filesystem::remove(output);
    expectSuccess(runArguments);
    writeInput(2);
    expectSuccess(runArguments);
    EXPECT_THAT(readTensorFile(output).toDoubles(), testing::ElementsAre(2, 2));
}

TEST_F(OutputFileTest, InputFilesOverrideSavedButNotCommandLineDimensions)
{
    expectSuccess({"run", model, "--target", "z17", "--repeat", "1", "--inputs", writeInput(3), "-o", plan});
    EXPECT_EQ(readPlacementFile(plan).dims.at("n"), 3);
    expectSuccess({"run", plan, "--inputs", writeInput(5), "-o", plan});
    EXPECT_EQ(readPlacementFile(plan).dims.at("n"), 5);
    for (const std::string& file : {model, plan}) {
        for (const auto& [option, value] : {std::pair("--dim", "n=4"), {"--shape", "x=4"}, {"--workload", "n=4"}})
            EXPECT_THAT(runPlacelens({"run", file, "--target", "z17", "--inputs", directory, option, value}).stderrText,
                        testing::AllOf(HasSubstr("'n' is 5"), HasSubstr("x.pb"), HasSubstr("set to 4")));
    }
}

TEST_F(OutputFileTest, NamedCopyReplacesOnlyAnEarlierCopy)
{
    const std::string unnamedModel = writeModel("g (float[4] x) => (float[4] y) { a = Relu(x) y = Tanh(a) }");
    const auto config = directory / "config.json";
    const auto copy = directory / "config.named.onnx";
    const std::vector<std::string> arguments = {"place",    unnamedModel, "--target", "z17",
                                                "--format", "onnx-mlir",  "-o",       config};
    std::filesystem::copy(model, copy);
    expectPreserved(copy, arguments);
    EXPECT_FALSE(std::filesystem::exists(config));

    std::filesystem::remove(copy);
    expectSuccess(arguments);
    expectSuccess(arguments);
    EXPECT_EQ(loadGraph(copy)->nodes.size(), 2);
}

TEST_F(OutputFileTest, ExternalDataReplacesOnlyThatOfAnEarlierCopy)
{
    // The weights are a sparse file, slightly above the size limit for embedding.
    const ProcessResult scriptResult = runPython({"-c", R"(
import onnx, os, sys
os.chdir(sys.argv[1])
model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 17]> g (float[1,8192] x) => (float[1,8193] y) { y = MatMul(x, w) }')
weight = model.graph.initializer.add(name='w', data_type=1, dims=[8192, 8193], data_location=1)
weight.external_data.add(key='location', value='weights')
open('weights', 'wb').truncate(4 * 8192 * 8193)
open('large.onnx', 'wb').write(model.SerializeToString()))",
                                                  directory});
    ASSERT_EQ(scriptResult.exitCode, 0) << scriptResult.stderrText;
    const auto data = directory / "out.onnx.data";
    const std::vector<std::string> arguments = {"place", directory / "large.onnx", "--target", "nvidia-t4",
                                                "-o",    directory / "out.onnx"};
    writeFileAtomically(data, "another model's weights");
    expectPreserved(data, arguments);

    std::filesystem::remove(data);
    expectSuccess(arguments);
    expectSuccess(arguments);
    EXPECT_EQ(std::filesystem::file_size(data), 4 * 8192 * 8193);
    std::filesystem::remove_all(directory);
}

TEST_F(OutputFileTest, OnlyImportOverwritesImportedTimes)
{
    const std::vector<std::string> importArguments = {"import", model, writeProfile(), "--target", "cpu", "-o", plan};
    expectSuccess(importArguments);
    expectSuccess(importArguments);
    expectSuccess({"place", plan, "-o", plan});
    EXPECT_EQ(readPlacementFile(plan).total.time.value().median, Microseconds(30));

    expectPreserved(plan, {"place", plan, "--pin", "act=cpu", "-o", plan});
    expectPreserved(plan, {"place", plan, "--from-measurements", "-o", plan});
    expectPreserved(plan, {"place", model, "--target", "z17", "-o", plan});
    expectPreserved(plan, {"sweep", plan, "n=1,2", "-o", plan});
    expectPreserved(plan, {"run", plan, "--repeat", "1", "-o", plan});

    const std::string derivedFile = directory / "derived.json";
    expectSuccess({"place", plan, "--from-measurements", "-o", derivedFile});
    expectSuccess({"place", derivedFile, "--pin", "act=cpu", "-o", derivedFile});
    expectPreserved(derivedFile, {"place", model, "--target", "cpu", "-o", derivedFile});
}

TEST_F(OutputFileTest, OnlyRunOverwritesMeasuredTimes)
{
    expectSuccess({"run", model, "--target", "cpu", "--repeat", "1", "-o", plan});
    expectSuccess({"run", plan, "--pin", "act=cpu", "-o", plan});
    expectPreserved(plan, {"place", plan, "--no-pins", "-o", plan});
    expectPreserved(plan, {"run", plan, "--target", "z17", "-o", plan});

    writeFileAtomically(plan, readFile(plan) + "a typing error");
    expectPreserved(plan, {"place", model, "--target", "z17", "-o", plan});
}

} // namespace
} // namespace placelens::test
