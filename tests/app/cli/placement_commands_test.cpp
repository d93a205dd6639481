#include "core/base/files.h"
#include "core/base/json.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace placelens::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using StringList = std::vector<std::string>;

constexpr const char* kQueryOpName = "/layer.0/attention/query/MatMul";

StringList makeEncoderArguments(const std::string& command, const StringList& extraOptions = {})
{
    StringList arguments = {command, "sample:encoder", "--target", "z17", "--dim", "batch=1", "--dim", "seq=32"};
    arguments.append_range(extraOptions);
    return arguments;
}

Json runAndParseJson(StringList arguments)
{
    arguments.insert(arguments.end(), {"--format", "json"});
    const ProcessResult result = runPlacelens(arguments);
    EXPECT_EQ(result.exitCode, 0) << result.stderrText;
    return Json::parse(result.stdoutText);
}

const Json& findOpByName(const Json& placement, const std::string& name)
{
    return *std::ranges::find_if(placement["ops"], [&](const Json& op) { return op["name"] == name; });
}

double sumRowField(const Json& placement, const char* key)
{
    double sum = 0;
    for (const char* rows : {"ops", "transfers"}) {
        for (const Json& row : placement[rows])
            sum += row[key].is_null() ? 0 : row[key].get<double>();
    }
    return sum;
}

void expectKeys(const Json& object, const StringList& keys)
{
    for (const std::string& key : keys)
        EXPECT_TRUE(object.contains(key)) << key;
}

TEST(PlaceCommandTest, WritesDocumentedFieldsAndConsistentTotals)
{
    const Json placement = runAndParseJson(makeEncoderArguments("place"));
    expectKeys(placement, {"format", "version", "model", "target", "policy", "dims", "pins", "assumptions", "verify"});
    expectKeys(placement["total"],
               {"lower_bound_us", "measured_us", "spread_us", "emulated_us", "unattributed_us", "unpriced_ops"});
    expectKeys(placement["transfers"][0], {"tensor", "from", "to", "measured_us", "emulated_us"});
    for (const Json& op : placement["ops"]) {
        expectKeys(op, {"index", "name", "op_type", "outputs", "device", "pinned", "costs_us", "estimate_source",
                        "extrapolated", "measured_us", "spread_us", "emulated_us", "kernel", "inserted"});
        EXPECT_NE(op["reason"], "");
        EXPECT_EQ(op["estimated_us"].is_null(), op["folded"] == true || !op["fused_into"].is_null()) << op;
    }
    const double total = placement["total"]["estimated_us"];
    EXPECT_NEAR(sumRowField(placement, "estimated_us"), total, 1e-6);
    EXPECT_EQ(runAndParseJson(makeEncoderArguments("place", {"--policy", "qualifying"}))["total"]["estimated_us"],
              placement["baselines_us"]["qualifying"]);
    EXPECT_LT(total, placement["baselines_us"]["cpu"]);
}

TEST(RunCommandTest, MeasuresEveryFusedOpAndVerifiesEachSample)
{
    for (const char* sample : {"sample:encoder", "sample:cnn", "sample:fraud-lstm"}) {
        const Json run = runAndParseJson({"run", sample, "--target", "cpu", "--verify", "--repeat", "2"});
        EXPECT_EQ(run["verify"]["passed"], true) << sample;
        for (const Json& op : run["ops"]) {
            const bool isAnchor = op["folded"] == false && op["fused_into"].is_null();
            EXPECT_EQ(op["measured_us"].is_number() && op["estimated_us"].is_number() && op["kernel"].is_string(),
                      isAnchor)
                << op;
        }
        EXPECT_NEAR(sumRowField(run, "measured_us") + run["total"]["unattributed_us"].get<double>(),
                    run["total"]["measured_us"], 1e-6);
    }
}

TEST(RunCommandTest, AppliesPinAndReportsEmulatedTimes)
{
    const Json before = runAndParseJson(makeEncoderArguments("run", {"--repeat", "1", "--verify"}));
    const Json after = runAndParseJson(
        makeEncoderArguments("run", {"--repeat", "1", "--verify", "--pin", "/layer.0/mlp/down/MatMul=cpu"}));
    EXPECT_THAT(findOpByName(before, "/layer.0/mlp/down/MatMul")["kernel"].get<std::string>(),
                testing::StartsWith("nnpa:"));
    EXPECT_THAT(findOpByName(after, "/layer.0/mlp/down/MatMul")["kernel"].get<std::string>(),
                testing::StartsWith("cpu:"));
    const auto hasGeluTransfer = [](const Json& run) {
        return std::ranges::any_of(run["transfers"],
                                   [](const Json& row) { return row["tensor"] == "/layer.0/mlp/gelu/Mul_1_output_0"; });
    };
    EXPECT_FALSE(hasGeluTransfer(before));
    EXPECT_TRUE(hasGeluTransfer(after));
    EXPECT_GT(after["total"]["estimated_us"], before["total"]["estimated_us"]);
    EXPECT_EQ(sumRowField(after, "measured_us"), 0);
    EXPECT_GT(sumRowField(after, "emulated_us"), 0);
    EXPECT_TRUE(after["total"]["estimate_error"].is_null());
}

TEST(PlacementFileTest, RestoresSettingsAndTimesAfterDirectoryMove)
{
    const fs::path directory = makeScratchPath(" with a space");
    fs::create_directories(directory / "plans");
    fs::copy_file(getResourceDirectory() / "samples" / "encoder.onnx", directory / "model.onnx");
    ASSERT_EQ(runPlacelens({"run", directory / "model.onnx", "--target", "z16", "--dim", "seq=8", "--repeat", "2",
                            "--pin", std::string(kQueryOpName) + "=cpu", "-o", directory / "plans" / "plan.json"})
                  .exitCode,
              0);
    const fs::path movedDirectory = makeScratchPath("");
    fs::rename(directory, movedDirectory);

    ASSERT_EQ(
        runPlacelens({"place", movedDirectory / "plans" / "plan.json", "-o", movedDirectory / "plans" / "again.json"})
            .exitCode,
        0);
    EXPECT_EQ(readFile(movedDirectory / "plans" / "again.json"), readFile(movedDirectory / "plans" / "plan.json"));

    const Json changedPlacement = runAndParseJson({"place", movedDirectory / "plans" / "plan.json", "--dim", "seq=16"});
    EXPECT_EQ(changedPlacement["target"], "z16");
    EXPECT_EQ(findOpByName(changedPlacement, kQueryOpName)["pinned"], true);
    EXPECT_TRUE(changedPlacement["total"]["emulated_us"].is_null());
}

TEST(PlacementFileTest, AppliesManualEdits)
{
    const Json savedPlacement = runAndParseJson(makeEncoderArguments("run", {"--repeat", "1"}));
    const std::size_t queryIndex = findOpByName(savedPlacement, kQueryOpName)["index"];
    const auto reopenWithEdit = [&](const std::function<void(Json&)>& applyEdit) {
        Json editedPlacement = savedPlacement;
        applyEdit(editedPlacement);
        const fs::path path = makeScratchPath(".json");
        writeFileAtomically(path, nlohmann::json(editedPlacement).dump(2));
        return runAndParseJson({"place", path});
    };
    EXPECT_EQ(reopenWithEdit([](Json& /*json*/) {})["total"], savedPlacement["total"]);
    EXPECT_EQ(
        reopenWithEdit([&](Json& json) { json["ops"][queryIndex]["device"] = "cpu"; })["ops"][queryIndex]["pinned"],
        true);
    EXPECT_EQ(reopenWithEdit([](Json& json) {
                  json["pins"].push_back({{"match", kQueryOpName}, {"device", "cpu"}});
              })["ops"][queryIndex]["device"],
              "cpu");
    EXPECT_TRUE(reopenWithEdit([](Json& json) { json["dims"]["seq"] = 64; })["total"]["emulated_us"].is_null());
}

TEST(PlacementFileTest, InPlaceUpdatePreservesImportedTimes)
{
    const fs::path log = makeScratchPath(".log");
    const fs::path plan = makeScratchPath(".json");
    writeFileAtomically(log, fmt::format("==PERF-REPORT==, zhigh.MatMul, {}, after, 0.00001, 0.00001\n", kQueryOpName));
    ASSERT_EQ(runPlacelens(makeEncoderArguments("import", {log, "-o", plan})).exitCode, 0);
    const std::string before = readFile(plan);
    EXPECT_EQ(runPlacelens({"place", plan, "--pin", "type:Softmax=cpu", "-o", plan}).exitCode, 1);
    EXPECT_EQ(readFile(plan), before);
}

TEST(PlacementFileTest, DetectsChangedModel)
{
    const fs::path model = writeModel("g (float[4] x) => (float[4] y) { y = Relu(x) }");
    const fs::path plan = makeScratchPath(".json");
    ASSERT_EQ(runPlacelens({"run", model, "--target", "z17", "--repeat", "1", "--pin", "type:Relu=nnpa", "-o", plan})
                  .exitCode,
              0);
    fs::rename(writeModel("g (float[4] x) => (float[4] y) { y = Tanh(x) }"), model);
    const Json reopenWithEdit = runAndParseJson({"place", plan});
    EXPECT_THAT(reopenWithEdit["assumptions"].dump(),
                AllOf(HasSubstr("model has changed"), HasSubstr("'type:Relu=nnpa' is no longer valid")));
    EXPECT_TRUE(reopenWithEdit["total"]["emulated_us"].is_null());
}

TEST(PlacementFileTest, UsesMeasurementsOnRequestAndRejectsEmulatedTimes)
{
    const fs::path run = makeScratchPath(".json");
    ASSERT_EQ(runPlacelens({"run", "sample:cnn", "--target", "cpu", "--repeat", "2", "-o", run}).exitCode, 0);
    const Json measuredPlacement = readJsonFile(run);
    const Json replannedPlacement = runAndParseJson({"place", run, "--from-measurements"});
    EXPECT_EQ(measuredPlacement["ops"][0]["estimate_source"], "calibrated");
    EXPECT_EQ(replannedPlacement["ops"][0]["estimate_source"], "measured");
    EXPECT_NEAR(replannedPlacement["total"]["estimated_us"], sumRowField(measuredPlacement, "measured_us"), 1e-6);

    ASSERT_EQ(runPlacelens({"run", "sample:cnn", "--target", "z17", "--repeat", "1", "-o", run}).exitCode, 0);
    EXPECT_THAT(runPlacelens({"place", run, "--from-measurements"}).stderrText, HasSubstr("emulated times"));
}

TEST(InvalidInputTest, PrintsOneErrorAndWritesNoOutput)
{
    const fs::path corruptModel = makeScratchPath(".onnx");
    writeFileAtomically(corruptModel, readFile(getResourceDirectory() / "samples" / "cnn.onnx").substr(0, 5000));
    const std::vector<std::pair<StringList, std::string>> cases = {
        {{"place", "missing.onnx"}, "missing.onnx: No such file"},
        {{"place", corruptModel}, "truncated"},
        {{"place", "sample:cat"}, "sample:encoder"},
        {{"place", "sample:cnn", "--target", "z18"}, "z16, z17"},
        {makeEncoderArguments("place", {"--dim", "length=3"}), "batch, seq"},
        {makeEncoderArguments("place", {"--pin", "decoder*=cpu"}), "matches no op"},
        {makeEncoderArguments("place", {"--pin", "type:Gather=nnpa"}), "The NNPA has no Gather"},
        {makeEncoderArguments("place", {"--dim", "seq=5000"}), "Check the dimensions"},
    };
    for (auto [arguments, expectedMessage] : cases) {
        const fs::path output = makeScratchPath(".json");
        arguments.insert(arguments.end(), {"-o", output});
        const ProcessResult result = runPlacelens(arguments);
        EXPECT_EQ(result.exitCode, 1) << expectedMessage;
        EXPECT_THAT(result.stderrText, HasSubstr(expectedMessage));
        EXPECT_EQ(std::ranges::count(result.stderrText, '\n'), 1) << result.stderrText;
        EXPECT_FALSE(fs::exists(output));
    }
}

TEST(InvalidInputTest, NeverOverwritesModel)
{
    const fs::path model = writeModel("g (float[4] x) => (float[4] y) { y = Relu(x) }");
    const std::string before = readFile(model);
    EXPECT_EQ(runPlacelens({"place", model, "--target", "z17", "-o", model}).exitCode, 1);
    EXPECT_EQ(readFile(model), before);
}

TEST(UsageErrorTest, ExitsWithStatusTwo)
{
    for (const StringList& arguments :
         {StringList{}, StringList{"fly"}, StringList{"place"}, makeEncoderArguments("place", {"--dim", "seq"}),
          makeEncoderArguments("place", {"--policy", "best"}), makeEncoderArguments("place", {"--verify"})})
        EXPECT_EQ(runPlacelens(arguments).exitCode, 2) << testing::PrintToString(arguments);
    EXPECT_THAT(runPlacelens({"run", "--help"}).stdoutText, AllOf(HasSubstr("--verify"), HasSubstr("Examples:")));
}

TEST(ExplainCommandTest, ReportsTotalTimeChangeOfMove)
{
    const double timeChange = runAndParseJson(makeEncoderArguments(
                                  "place", {"--pin", std::string(kQueryOpName) + "=cpu"}))["total"]["estimated_us"]
                                  .get<double>() -
                              runAndParseJson(makeEncoderArguments("place"))["total"]["estimated_us"].get<double>();
    EXPECT_THAT(runPlacelens(makeEncoderArguments("explain", {kQueryOpName})).stdoutText,
                HasSubstr(fmt::format("+{:.0f} µs in the total", timeChange)));
}

} // namespace
} // namespace placelens::test
