#include "app/service/placement_file.h"
#include "app/service/workspace.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

#include <clocale>
#include <cstdlib>

namespace placelens::test {
namespace {

using TextEncoder = std::function<std::string(std::string_view)>;

std::string toCrLf(std::string_view text)
{
    std::string encodedText;
    for (const char c : text)
        encodedText += c == '\n' ? "\r\n" : std::string(1, c);
    return encodedText;
}

std::string toUtf16(std::string_view text)
{
    std::string encodedText = "\xFF\xFE";
    for (const char16_t codeUnit : std::filesystem::path(toCrLf(text)).u16string())
        encodedText += {static_cast<char>(codeUnit & 0xFFU), static_cast<char>(codeUnit >> 8U)};
    return encodedText;
}

/// Returns the reports from a target, a config, both profile formats and a placement file, each encoded by
/// `encodeText`.
std::vector<std::string> computeResultsWithEncoding(const TextEncoder& encodeText)
{
    static const std::string model = writeModel(
        R"(g (float[64,64] x) => (float[?,?] y) { ["é"] a = MatMul(x, w) [act] y = Relu(a) })", {{"w", {64, 64}}});
    const auto writeEncodedFile = [&](const std::string& name, std::string_view text) {
        const auto path = getScratchDirectory() / name;
        writeFileAtomically(path, encodeText(text));
        return path.string();
    };
    Workspace workspace;
    Request request{
        .model = model,
        .target = writeEncodedFile("windows-z17.json", readFile(getResourceDirectory() / "targets" / "z17.json"))};
    const auto config = writeEncodedFile("windows-config.json", R"({"device_placement": [
        {"node_type": "onnx.MatMul", "onnx_node_name": "é", "device": "cpu"}]})");
    request.pins = workspace.importConfig(request, config, ignoreProgress).pins;

    const auto log =
        writeEncodedFile("windows.log", "==PERF-REPORT==, onnx.MatMul, é, after, 0.000125, 0.5\n==PERF-REPORT==, "
                                        "onnx.Relu, act, after, 0.00001, 0.6\n");
    const Report zReport = workspace.importProfile(request, log, ignoreProgress).report;
    EXPECT_EQ(zReport.request.pins, (std::vector<Pin>{{"é", Device::Cpu}}));
    EXPECT_NEAR(zReport.ops[0].time.value().median.count(), 125, 1e-9);

    const auto trace = writeEncodedFile("windows-profile.json", R"([
{"cat" : "Node","dur" :2.5,"ts" :1,"name" :"é_kernel_time","args" : {"op_name" : "MatMul"}},
{"cat" : "Session","dur" :9,"ts" :0,"name" :"model_run","args" : {}}
])");
    const Report gpuReport =
        workspace.importProfile({.model = model, .target = "nvidia-t4", .policy = Policy::Cpu}, trace, ignoreProgress)
            .report;
    EXPECT_EQ(gpuReport.ops[0].time.value().median.count(), 2.5);

    const Report reopenedReport =
        workspace.openFile(writeEncodedFile("windows-plan", formatPlacement(zReport)), {}, ignoreProgress).report;
    return {formatPlacement(zReport), formatPlacement(gpuReport), formatPlacement(reopenedReport)};
}

std::string copyText(std::string_view text)
{
    return std::string(text);
}

TEST(WindowsFilesTest, BomCrLfAndUtf16ProduceEqualResults)
{
    const auto expected = computeResultsWithEncoding(copyText);
    EXPECT_EQ(computeResultsWithEncoding([](std::string_view text) { return "\xEF\xBB\xBF" + toCrLf(text); }),
              expected);
    EXPECT_EQ(computeResultsWithEncoding(toUtf16), expected);
}

TEST(LocaleTest, DecimalCommaProducesEqualResults)
{
    // Few machines have a decimal-comma locale installed, so the test compiles a minimal one.
    const auto definition = makeScratchPath("");
    const auto charmap = makeScratchPath("");
    writeFileAtomically(definition,
                        "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    writeFileAtomically(charmap, "<code_set_name> ASCII\nCHARMAP\n<U002C> \\x2c\n<U002E> \\x2e\nEND CHARMAP\n");
    runPlacelens({"localedef", "-c", "-f", charmap, "-i", definition, getScratchDirectory() / "comma"}, "/usr/bin/env");
    const auto expected = computeResultsWithEncoding(copyText);

    ::setenv("LOCPATH", getScratchDirectory().c_str(), 1);
    const bool isLocaleSet = std::setlocale(LC_NUMERIC, "comma") != nullptr;
    ::unsetenv("LOCPATH");
    if (!isLocaleSet)
        GTEST_SKIP() << "localedef could not compile a locale";
    EXPECT_STREQ(std::localeconv()->decimal_point, ",");
    EXPECT_EQ(computeResultsWithEncoding(copyText), expected);
    std::setlocale(LC_NUMERIC, "C");
}

} // namespace
} // namespace placelens::test
