#include "app/service/catalog.h"
#include "app/service/placement_file.h"
#include "app/service/workspace.h"
#include "backends/opencl/tuning/tuned_tiles_file.h"
#include "backends/runtime/gpu_device.h"
#include "core/base/json.h"
#include "core/cost/calibration_file.h"
#include "tests/support/decoder_model.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using Paths = std::vector<std::filesystem::path>;
using testing::AllOf;
using testing::HasSubstr;

Paths listJsonFiles(const std::filesystem::path& directory)
{
    Paths files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
        if (entry.path().extension() == ".json")
            files.push_back(entry.path());
    }
    EXPECT_FALSE(files.empty()) << directory;
    return files;
}

Paths listFixtures(std::string_view format)
{
    Paths files = listJsonFiles(getFixtureDirectory());
    std::erase_if(files, [&](const auto& file) { return readJsonFile(file)["format"] != format; });
    EXPECT_FALSE(files.empty()) << format;
    return files;
}

/// A later release may add keys, but must keep each value.
void expectValuesPreserved(const std::filesystem::path& fixture, const Json& rewrittenJson)
{
    for (const Json& change : Json::diff(readJsonFile(fixture), rewrittenJson)) {
        EXPECT_TRUE(change["op"] == "add" || change["path"] == "/version") << fixture << ": " << change;
    }
}

TEST(FixtureTest, PlacementFilesRoundTripAndKeepPins)
{
    for (const auto& fixture : listFixtures("placelens-placement")) {
        const Report savedReport = readPlacementFile(fixture);
        EXPECT_FALSE(savedReport.isEdited) << fixture;
        expectValuesPreserved(fixture, parseJson(formatPlacement(savedReport, fixture.parent_path())));

        const Report openedReport = Workspace().openFile(fixture, {}, ignoreProgress).report;
        EXPECT_EQ(openedReport.request, savedReport.request);
        EXPECT_TRUE(std::ranges::any_of(openedReport.ops, &OpRow::pinned));
    }
}

TEST(FixtureTest, TargetFilesProduceUnchangedEstimates)
{
    const std::string model = writeModel("g (float[100,100] x) => (float[?,?] y) { y = Add(x, x) }");
    const auto estimateCpuTime = [&](const char* fixture) {
        const Request request{.model = model, .target = getFixtureDirectory() / fixture, .policy = Policy::Cpu};
        return Workspace().placeModel(request, ignoreProgress).report.total.estimatedTime.count();
    };
    EXPECT_NEAR(estimateCpuTime("target-1-z.json"), 3 + 2 * 10'000 * 1e-4, 1e-9);    // The refitted regression.
    EXPECT_NEAR(estimateCpuTime("target-1-gpu.json"), 2 + 2 * 40'000 / 100e3, 1e-9); // One read of x, one write of y.
    EXPECT_EQ(loadTarget(getFixtureDirectory() / "target-1-host.json").getDevices(), (std::vector{Device::Cpu, kGpu}));
}

TEST(FixtureTest, StoreFilesRoundTrip)
{
    const auto roundTripFile = makeScratchPath(".json");
    for (const auto& fixture : listFixtures("placelens-calibration")) {
        writeCalibration(roundTripFile, readCalibration(fixture), readJsonFile(fixture)["machine"]);
        expectValuesPreserved(fixture, readJsonFile(roundTripFile));
        EXPECT_EQ(findSchemaViolations({roundTripFile}), "");
    }
    for (const auto& fixture : listFixtures("placelens-tuned-tiles")) {
        opencl::writeTunedRows(roundTripFile, opencl::readTunedRows(fixture), readJsonFile(fixture)["device"]);
        expectValuesPreserved(fixture, readJsonFile(roundTripFile));
        EXPECT_EQ(findSchemaViolations({roundTripFile}), "");
    }
}

TEST(FormatVersionTest, NewerVersionIsRejectedWithFormatName)
{
    const std::map<std::string, std::function<void(const std::filesystem::path&)>> readers = {
        {"placelens-placement", readPlacementFile},
        {"placelens-target", [](const std::filesystem::path& path) { loadTarget(path); }},
        {"placelens-calibration", readCalibration},
        {"placelens-tuned-tiles", opencl::readTunedRows}};
    for (const auto& reader : readers) {
        const std::string& format = reader.first;
        Json json = readJsonFile(listFixtures(format).front());
        json["version"] = 99;
        json["a_later_key"] = true;
        const auto file = makeScratchPath(".json");
        writeFileAtomically(file, dumpJson(json));
        EXPECT_THAT(captureErrorMessage([&] { reader.second(file); }),
                    AllOf(HasSubstr(format + " version 99"), HasSubstr("Update PlaceLens")));
    }
}

TEST(SchemaTest, FixturesAndResourcesAreValid)
{
    Paths files = listJsonFiles(getFixtureDirectory());
    files.append_range(listJsonFiles(getResourceDirectory() / "targets"));
    files.append_range(listJsonFiles(getResourceDirectory() / "tuning"));
    EXPECT_EQ(findSchemaViolations(files), "");
}

TEST(SchemaTest, OutputOfEachCommandIsValid)
{
    Paths files;
    const auto writeCommandOutput = [&](std::vector<std::string> arguments) {
        arguments.insert(arguments.end(), {"-o", files.emplace_back(makeScratchPath(".json"))});
        const ProcessResult result = runPlacelens(arguments);
        EXPECT_EQ(result.exitCode, 0) << result.stderrText;
        return files.back().string();
    };
    const std::string model = writeModel(
        R"(g (float[n,64] x) => (int64[?,?] y) { [fc] a = MatMul(x, w) [act] b = Relu(a) [find] y = NonZero(b) })",
        {{"w", {64, 64}}});
    const std::string log = makeScratchPath(".log");
    writeFileAtomically(
        log, "==PERF-REPORT==, zhigh.MatMul, fc, after, 0.001, 0\n==PERF-REPORT==, onnx.Relu, act, after, 0.001, 0\n");

    writeCommandOutput(
        {"sweep", "sample:encoder", "seq=1,128", "--target", "z17", "--workload", "3x seq=1", "--workload", "seq=64"});
    writeCommandOutput(
        {"place", "sample:cnn", "--target", "mali-g710", "--memory", "gpu=1MiB", "--tuning", "MALI_G715"});
    writeCommandOutput(
        {"run", model, "--target", "z17", "--pin", "fc=nnpa", "--dim", "n=4", "--verify", "--repeat", "2"});
    const std::string measuredFile =
        writeCommandOutput({"import", model, log, "--target", "z17", "--policy", "qualifying", "--dynamic", "n=4"});
    writeCommandOutput({"place", measuredFile, "--from-measurements"});
    writeCommandOutput({"run", writeDecoderModel(), "--target", "z17", "--repeat", "1", "--random-weights"});
    writeCommandOutput({"place", model, "--target", writeCommandOutput({"refit", measuredFile})});
    writeCommandOutput({"run", model, "--target", "cpu", "--repeat", "2", "--fast-erf"});
    files.append_range(listJsonFiles(getUserDataDirectory()));
    EXPECT_EQ(findSchemaViolations(files), "");
}

TEST(SchemaTest, RejectsMisspelledKey)
{
    for (const char* format :
         {"placelens-placement", "placelens-target", "placelens-calibration", "placelens-tuned-tiles"}) {
        Json json = readJsonFile(listFixtures(format).front());
        json["discription"] = "";
        const auto file = makeScratchPath(".json");
        writeFileAtomically(file, dumpJson(json));
        EXPECT_THAT(findSchemaViolations({file}), HasSubstr("discription"));
    }
}

} // namespace
} // namespace placelens::test
