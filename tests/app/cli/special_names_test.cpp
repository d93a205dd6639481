#include "app/service/export.h"
#include "app/service/placement_file.h"
#include "app/service/worker.h"
#include "app/service/worker_protocol.h"
#include "app/service/workspace.h"
#include "backends/ibm_z/nnpa_device.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "tests/support/adversarial_model.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"

#include <gmock/gmock.h>

#include <sstream>

namespace placelens::test {
namespace {

const std::string kSpecialDimName = "n\x1b[2J\n\xff";

/// Pins the nodes at even indices to the CPU by name. The other nodes are placed on the NNPA.
Request makeRequestWithEvenNodesPinned()
{
    Request request{.model = writeModelWithNames(getAdversarialNames(), kSpecialDimName),
                    .target = "z17",
                    .dims = {{kSpecialDimName, 8}},
                    .policy = Policy::Qualifying};
    for (std::size_t node = 0; node < getAdversarialNames().size(); node += 2)
        request.pins.push_back({getAdversarialNames()[node], Device::Cpu});
    return request;
}

void expectEvenNodesOnCpu(const Report& report)
{
    ASSERT_EQ(report.ops.size(), getAdversarialNames().size());
    for (const OpRow& row : report.ops) {
        EXPECT_EQ(row.name, getAdversarialNames()[row.index]);
        EXPECT_EQ(row.device, row.index % 2 == 0 ? Device::Cpu : ibm_z::kNnpa) << row.index;
    }
}

std::string savePlacementWithSpecialNames()
{
    const auto file = makeScratchPath(".json");
    exportPlacement(Workspace().placeModel(makeRequestWithEvenNodesPinned(), ignoreProgress), {.path = file});
    return file;
}

TEST(SpecialNamesTest, NamesAndPinsRoundTripThroughPlacementFile)
{
    const std::string file = savePlacementWithSpecialNames();
    const Report reopenedReport = Workspace().openFile(file, {}, ignoreProgress).report;

    EXPECT_EQ(findSchemaViolations({file}), "");
    EXPECT_FALSE(readPlacementFile(file).isEdited);
    EXPECT_EQ(reopenedReport.request.pins, makeRequestWithEvenNodesPinned().pins);
    EXPECT_EQ(reopenedReport.dims, (DimBindings{{kSpecialDimName, 8}}));
    expectEvenNodesOnCpu(reopenedReport);
}

TEST(SpecialNamesTest, NamesRoundTripThroughWorker)
{
    Request request = makeRequestWithEvenNodesPinned();
    request.run.repeatCount = 1;
    std::istringstream jobs(worker::encodeJob(1, {.request = request}));
    std::string lastLine;
    worker::serveJobs(jobs, [&](std::string_view line) { lastLine = line; });

    const worker::Reply reply = worker::decodeReply(lastLine);
    ASSERT_TRUE(std::holds_alternative<worker::RunReply>(reply)) << lastLine;
    expectEvenNodesOnCpu(std::get<worker::RunReply>(reply).report);
}

TEST(SpecialNamesTest, OutputContainsNoTerminalControlCharacters)
{
    const std::string file = savePlacementWithSpecialNames();
    const std::string config = makeScratchPath(".json");
    const std::vector<std::vector<std::string>> commandLines = {
        {"place", file, "--all"},
        {"place", file, "--format", "json"},
        {"place", file, "--format", "trace"},
        {"place", file, "--format", "onnx-mlir", "-o", config},
        {"run", file, "--repeat", "1", "--verify"},
        {"explain", file},
        {"explain", file, "type:MatMul", "--all"},
        {"sweep", file, kSpecialDimName + "=1,64"},
        {"diff", file, file, "--all"},
        {"place", file, "--pin", getAdversarialNames()[4] + "=gpu"},
        {"place", file, "--dim", "other=1"},
    };
    for (const auto& arguments : commandLines) {
        const ProcessResult result = runPlacelens(arguments);
        const std::string text = result.stdoutText + result.stderrText;
        EXPECT_EQ(result.exitCode, &arguments < &commandLines[commandLines.size() - 2] ? 0 : 1) << text;
        EXPECT_NO_THROW(std::ignore = Json(text).dump()) << "not UTF-8: " << text;
        EXPECT_FALSE(text.contains("\xc2\x9b")) << text;
        EXPECT_TRUE(std::ranges::none_of(text, [](unsigned char c) { return c != '\n' && std::iscntrl(c) != 0; }))
            << text;
    }
}

TEST(SpecialNamesTest, NamesAreEscapedInCsv)
{
    const std::string file = makeScratchPath(".csv");
    ASSERT_EQ(runPlacelens({"place", savePlacementWithSpecialNames(), "--format", "csv", "-o", file}).exitCode, 0);
    const Json rows = Json::parse(runPython({"-c",
                                             "import csv, json, sys; json.dump(list(csv.reader(open(sys.argv[1], "
                                             "newline='', encoding='utf-8'), strict=True)), sys.stdout)",
                                             file})
                                      .stdoutText);

    for (const Json& row : rows)
        EXPECT_EQ(row.size(), rows[0].size());
    EXPECT_EQ(rows.at(1).at(2), getAdversarialNames()[0]);
    EXPECT_EQ(rows.at(4).at(2), "'=HYPERLINK(A1);'@SUM(1)");
    EXPECT_EQ(rows.at(6).at(2), R"(latin\xe9)");
}

TEST(SpecialNamesTest, ExportedConfigMatchesNamesLiterally)
{
    Workspace workspace;
    Request request = makeRequestWithEvenNodesPinned();
    const auto config = makeScratchPath(".json");
    exportPlacement(workspace.placeModel(request, ignoreProgress), {.format = "onnx-mlir", .path = config});

    request.policy = Policy::Optimal;
    request.pins = workspace.importConfig(request, config, ignoreProgress).pins;
    expectEvenNodesOnCpu(workspace.placeModel(request, ignoreProgress).report);
}

TEST(SpecialNamesTest, NamesDoNotAppearInOpenClSource)
{
    // Programs are cached by source digest, so different source would add a file to the cache directory.
    const auto runAndCountPrograms = [](const std::filesystem::path& model) {
        const ProcessResult result = runPlacelens(
            {"run", model, "--target", "nvidia-t4", "--policy", "qualifying", "--repeat", "1", "--verify"});
        EXPECT_EQ(result.exitCode, 0) << result.stderrText;
        return std::distance(std::filesystem::directory_iterator(getUserCacheDirectory() / "programs"), {});
    };
    std::vector<std::string> plainNames;
    while (plainNames.size() < getAdversarialNames().size())
        plainNames.push_back(fmt::format("plain{}", plainNames.size()));

    const auto programCount = runAndCountPrograms(writeModelWithNames(plainNames));
    EXPECT_GT(programCount, 0);

    EXPECT_EQ(runAndCountPrograms(writeModelWithNames(getAdversarialNames(), kSpecialDimName)), programCount);
}

} // namespace
} // namespace placelens::test
