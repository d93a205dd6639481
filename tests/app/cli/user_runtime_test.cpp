#include "core/base/json.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"
#include "tests/support/test_dependencies.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ranges>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class UserRuntimeTest : public testing::Test
{
protected:
    /// Three equal layers, an op that WebGPU lacks, and shape arithmetic that the runtime does not fold.
    static std::filesystem::path writeLayeredModel()
    {
        return writeModel(
            R"(g (float[n,16] x) => (float[?,?,?] y) <int64[1] one = {1}, int64[1] zero = {0}, int64[2] tail = {4, 4}> {
            [m0] a0 = MatMul(x, w0)  [b0] c0 = Add(a0, v0)  [s0] h0 = Softmax(c0)
            [m1] a1 = MatMul(h0, w1) [b1] c1 = Add(a1, v1)  [s1] h1 = Softmax(c1)
            [m2] a2 = MatMul(h1, w2) [b2] c2 = Add(a2, v2)  [s2] h2 = Softmax(c2)
            [norm] p = Selu(h2)  [skip] q = Mul(p, h0)
            [shape] s = Shape(q)  [rows] r = Slice(s, zero, one)  [concat] t = Concat<axis = 0>(r, tail)
            [reshape] y = Reshape(q, t) })",
            {{"w0", {16, 16}}, {"w1", {16, 16}}, {"w2", {16, 16}}, {"v0", {16}}, {"v1", {16}}, {"v2", {16}}});
    }

    ProcessResult runWithWebGpu(std::vector<std::string> arguments) const
    {
        arguments.append_range(
            std::vector<std::string>{"--runtime", "onnxruntime", "--provider", "webgpu=" + m_plugin});
        return runPlacelens(std::move(arguments));
    }

    /// Runs the layered model with every legal op on WebGPU but for `pins`, and saves the report in m_reportPath.
    Json runPlan(const std::vector<std::string>& pins)
    {
        std::vector<std::string> arguments{"run",      m_model,    "--dim", "n=3",       "--policy", "qualifying",
                                           "--verify", "--repeat", "6",     "--verbose", "-o",       m_reportPath};
        for (const std::string& pin : pins)
            arguments.append_range(std::vector<std::string>{"--pin", pin});
        m_result = runWithWebGpu(arguments);
        EXPECT_EQ(m_result.exitCode, 0) << m_result.stderrText;
        return readJsonFile(m_reportPath);
    }

    /// Applies the saved plan with the exported module, in Python. Returns the provider of each named node in the
    /// runtime's own profile, after checking the outputs against a plain CPU session.
    Json runExportedSnippet() const
    {
        const std::filesystem::path directory = makeScratchPath(" export \"1\"");
        std::filesystem::create_directory(directory);
        const ProcessResult exportResult = runPlacelens({"place", m_reportPath, "-o", directory / "placed.onnx"});
        EXPECT_EQ(exportResult.exitCode, 0) << exportResult.stderrText;
        const ProcessResult result = runPython({"-B", "-c", R"(
import glob, json, os, sys
sys.path[:0] = sys.argv[1:3]
os.chdir(sys.argv[1])
import numpy as np, onnxruntime as ort
inputs = {"x": np.random.default_rng(0).standard_normal((3, 16), np.float32)}
expected = ort.InferenceSession(sys.argv[3], providers=["CPUExecutionProvider"]).run(None, inputs)
import placed_session
open_session, sessions = placed_session.open_session, []
def open_profiled_session(file_name, providers, options):
    options.enable_profiling, options.profile_file_prefix = True, file_name
    sessions.append(open_session(file_name, providers, options))
    return sessions[-1]
placed_session.open_session = open_profiled_session
np.testing.assert_allclose(placed_session.create_session().run(None, inputs)[0], expected[0], 1e-4, 1e-7)
events = [event for session in sessions for event in json.load(open(session.end_profiling()))]
print(json.dumps({e["name"].split("/")[0].removesuffix("_kernel_time"): e["args"]["provider"] for e in events if e["cat"] == "Node"}))
)",
                                                directory, ONNXRUNTIME_WHEEL_DIRECTORY, m_model});
        EXPECT_EQ(result.exitCode, 0) << result.stderrText;
        return parseJson(result.stdoutText);
    }

    static const Json& getRow(const Json& report, std::string_view name)
    {
        return *std::ranges::find_if(report["ops"], [&](const Json& row) { return row["name"] == name; });
    }

    static void expectNoMisplacedOp(const Json& report)
    {
        for (const Json& row : report["ops"])
            EXPECT_FALSE(row.contains("ran_on")) << row["name"];
    }

    std::ptrdiff_t countCreatedSessions() const
    {
        return std::ranges::distance(m_result.stderrText | std::views::split(std::string_view("Created a session"))) -
               1;
    }

    std::string m_plugin = enableWebGpu();
    std::filesystem::path m_model = writeLayeredModel();
    std::filesystem::path m_reportPath = makeScratchPath(".json");
    ProcessResult m_result;
};

TEST_F(UserRuntimeTest, EnforcesPinsWithAnnotationsAndExportsThem)
{
    const Json report = runPlan({"s1=cpu"});
    EXPECT_EQ(findSchemaViolations({m_reportPath}), "");
    EXPECT_EQ(report["conditions"]["enforcement"], "layer_ann");
    EXPECT_EQ(report["runtime"]["name"], "onnxruntime");
    EXPECT_THAT(report["runtime"]["providers"].get<std::vector<std::string>>(), ElementsAre("WebGpuExecutionProvider"));
    EXPECT_TRUE(report["verify"]["passed"]);
    expectNoMisplacedOp(report);

    EXPECT_THAT(getRow(report, "norm").at("rejections").value("gpu", ""),
                AllOf(HasSubstr("WebGpuExecutionProvider"), HasSubstr("Selu")));
    EXPECT_EQ(getRow(report, "s0")["estimate_source"], "measured");
    EXPECT_EQ(getRow(report, "s0")["costs_us"], getRow(report, "s2")["costs_us"]) << "Equal layers are measured once.";
    EXPECT_TRUE(getRow(report, "s0").value("timed_alone", false)) << "The profile has only its launch time.";
    EXPECT_FALSE(getRow(report, "s1").value("timed_alone", false));
    EXPECT_TRUE(getRow(report, "s1")["measured_us"].is_number());
    ASSERT_EQ(report["measured_baselines"].size(), 2);
    EXPECT_EQ(report["measured_baselines"][0]["placement"], "cpu_only");
    EXPECT_EQ(report["measured_baselines"][1]["placement"], "runtime_default");

    const Json providers = runExportedSnippet();
    for (const char* name : {"m0", "s0", "m1", "m2", "s2", "skip"})
        EXPECT_EQ(providers[name], "WebGpuExecutionProvider") << name;
    for (const char* name : {"s1", "norm"})
        EXPECT_EQ(providers[name], "CPUExecutionProvider") << name;

    runPlan({"s2=cpu"});
    EXPECT_EQ(countCreatedSessions(), 3)
        << "A new process creates the plan and the two baselines, and measures no cost.";
}

TEST_F(UserRuntimeTest, UsesPartitionsIfTheRuntimeFusesAcrossAPin)
{
    const Json report = runPlan({"m1=gpu", "b1=cpu"}); // The runtime would fuse these two into a Gemm.
    EXPECT_EQ(report["conditions"]["enforcement"], "partitions");
    EXPECT_TRUE(report["verify"]["passed"]);
    expectNoMisplacedOp(report);

    const Json providers = runExportedSnippet();
    EXPECT_EQ(providers["m1"], "WebGpuExecutionProvider");
    EXPECT_EQ(providers["b1"], "CPUExecutionProvider");
}

TEST_F(UserRuntimeTest, SaysThatAPlanEqualToABaselineGainsNothing)
{
    const ProcessResult result =
        runWithWebGpu({"run", writeModel("g (float[4] x) => (float[4] y) { y = Sigmoid(x) }"), "--policy", "cpu"});
    EXPECT_THAT(result.stdoutText,
                AllOf(HasSubstr("The plan gains nothing"), HasSubstr("with WebGpuExecutionProvider, on ")));
}

TEST_F(UserRuntimeTest, RunsDataDependentShapesInThePythonEnvironmentsLibrary)
{
    const std::string model = writeModel(
        "g (float[64] x) => (float[?,?] y) { r = Relu(x)  i = NonZero(r)  f = Cast<to = 1>(i)  [last] y = Sqrt(f) }");
    const ProcessResult result =
        runPlacelens({"run", model, "--runtime-library", ONNXRUNTIME_WHEEL_DIRECTORY, "--verify", "--format", "json"});
    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    const Json report = parseJson(result.stdoutText);
    const Json nativeReport = parseJson(runPlacelens({"run", model, "--target", "cpu", "--format", "json"}).stdoutText);
    EXPECT_EQ(getRow(report, "last")["outputs"], getRow(nativeReport, "last")["outputs"]);
    EXPECT_EQ(report["total"]["unpriced_ops"], 0);
    EXPECT_EQ(
        report["runtime"]["version"].get<std::string>() + '\n',
        runPython({"-c",
                   "import sys; sys.path.insert(0, sys.argv[1]); import onnxruntime; print(onnxruntime.__version__)",
                   ONNXRUNTIME_WHEEL_DIRECTORY})
            .stdoutText);
}

TEST_F(UserRuntimeTest, ExportsPartitionsThatHoldForOtherData)
{
    // The run observes one count of non-zeros, and the exported module gets inputs with another.
    m_model = writeModel(R"(g (float[n,16] x) => (float[?,?] y) <int64 one = {1}> {
        [m1] a = MatMul(x, w)  [b1] c = Add(a, v)  r = Relu(x)  i = NonZero(r)  s = Shape(i)  k = Gather(s, one)
        f = Cast<to = 1>(k)  y = Mul(c, f) })",
                         {{"w", {16, 16}}, {"v", {16}}});
    EXPECT_EQ(runPlan({"m1=gpu", "b1=cpu"})["conditions"]["enforcement"], "partitions");
    EXPECT_EQ(runExportedSnippet()["m1"], "WebGpuExecutionProvider");
}

TEST_F(UserRuntimeTest, VerifiesAModelWithRandomOps)
{
    const std::string model = writeModel("g (float[8] x) => (float[8] y) { r = RandomNormalLike(x)  y = Add(x, r) }");
    EXPECT_EQ(runPlacelens({"run", model, "--runtime", "onnxruntime", "--verify"}).exitCode, 0);
}

TEST_F(UserRuntimeTest, ListsTheSelectedPlugin)
{
    EXPECT_THAT(runWithWebGpu({"targets"}).stdoutText,
                AllOf(HasSubstr("ONNX Runtime 1."), HasSubstr("WebGpuExecutionProvider")));
}

TEST_F(UserRuntimeTest, ReportsEachFailureWithItsCause)
{
    const auto expectFailure = [&](std::vector<std::string> options, const std::string& cause) {
        options.insert_range(options.begin(), std::vector<std::string>{"run", m_model});
        const ProcessResult result = runPlacelens(options);
        EXPECT_EQ(result.exitCode, 1) << cause;
        EXPECT_THAT(result.stderrText, HasSubstr(cause));
    };
    expectFailure({"--runtime-library", "/missing/libonnxruntime.so"}, "/missing/libonnxruntime.so does not exist");
    expectFailure({"--runtime-library", getScratchDirectory()}, "has no libonnxruntime.so");
    expectFailure({"--runtime-library", PROVIDER_FAULTS_LIBRARY}, "OrtGetApiBase");
    expectFailure({"--provider", "cuda"}, "has no provider 'cuda'");
    expectFailure({"--provider", "qnn=" + m_plugin}, "It has WebGpuExecutionProvider");
    expectFailure({"--provider", "webgpu=" + m_plugin, "--provider-option", "preferredLayout=diagonal"}, "diagonal");
    expectFailure({"--provider", std::string("crashing=") + PROVIDER_FAULTS_LIBRARY}, "crashed");
    expectFailure({"--provider", "webgpu=" + m_plugin, "--provider-option", "enableGraphCapture=1"}, "host memory");
    expectFailure({"--runtime", "onnxruntime", "--target", "z17"}, "runs on a real machine");
}

TEST_F(UserRuntimeTest, DoesNotStoreAMissingDriverAsTheModelsFailure)
{
    const std::string model = writeModel("g (float[5] x) => (float[5] y) { y = Tanh(x) }");
    ::setenv("VK_DRIVER_FILES", "/missing.json", 1);
    EXPECT_THAT(runWithWebGpu({"place", model}).stderrText, HasSubstr("cannot start WebGpuExecutionProvider"));
    enableWebGpu();
    EXPECT_EQ(runWithWebGpu({"place", model, "--pin", "index:0=gpu"}).exitCode, 0);
}

TEST_F(UserRuntimeTest, LoadsNothingThatAPlacementFileNames)
{
    ASSERT_EQ(runPlacelens({"run", m_model, "--runtime", "onnxruntime", "-o", m_reportPath}).exitCode, 0);
    const Json savedReport = readJsonFile(m_reportPath);
    const std::filesystem::path marker = makeScratchPath(".marker");
    ::setenv("PLUGIN_LOAD_MARKER", marker.c_str(), 1);
    for (const Json& change : {Json{{"library", PROVIDER_FAULTS_LIBRARY}},
                               Json{{"providers", {{{"name", "x"}, {"plugin", PROVIDER_FAULTS_LIBRARY}}}}}}) {
        Json report = savedReport;
        report["runtime_selection"].update(change);
        writeFileAtomically(m_reportPath, dumpJson(report));
        EXPECT_EQ(parseJson(runPlacelens({"place", m_reportPath, "--format", "json"}).stdoutText)["total"],
                  savedReport["total"]);
        for (const std::vector<std::string>& arguments :
             std::vector<std::vector<std::string>>{{"run", m_reportPath},
                                                   {"place", m_reportPath, "--pin", "s0=cpu"},
                                                   {"sweep", m_reportPath, "n=1,2"},
                                                   {"compare", m_reportPath, m_reportPath, "--run"}})
            EXPECT_THAT(runPlacelens(arguments).stderrText, HasSubstr("select the runtime yourself"))
                << arguments.front();
        EXPECT_FALSE(std::filesystem::exists(marker));
    }
    EXPECT_THAT(
        runPlacelens({"run", m_reportPath, "--provider", std::string("x=") + PROVIDER_FAULTS_LIBRARY}).stderrText,
        Not(HasSubstr("yourself")));
    EXPECT_TRUE(std::filesystem::exists(marker));
}

} // namespace

} // namespace placelens::test
