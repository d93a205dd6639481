#include "backends/ibm_z/compiler/onnx_mlir_heuristics.h"
#include "backends/ibm_z/config/config_reader.h"
#include "backends/ibm_z/nnpa_device.h"
#include "core/base/json.h"
#include "tests/support/z_model.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::Each;
using testing::ElementsAre;

std::string formatOp(const Json& op)
{
    std::vector<std::string> attributes;
    for (const auto& attribute : op["attrs"].items())
        attributes.push_back(fmt::format("{} = {}", attribute.key(), attribute.value().dump()));
    const std::string type = op["op"].get<std::string>().substr(5);
    return fmt::format("{} {} = {}{}({})\n", op["name"].is_null() ? "" : fmt::format("[{}]", op["name"].dump()),
                       op["id"].get<std::string>(), type == "MaxPoolSingleOut" ? "MaxPool" : type,
                       attributes.empty() ? "" : fmt::format("<{}>", fmt::join(attributes, ", ")),
                       fmt::join(op["inputs"].get<std::vector<std::string>>(), ", "));
}

/// Each case has one input.
ZModel makeCaseModel(const Json& testCase)
{
    const Json& graph = testCase["graph"];
    ZSettings settings{testCase["arch"]};
    std::vector<std::string> dims;
    for (const std::int64_t size : graph["inputs"][0]["shape"].get<Shape>()) {
        dims.push_back(size < 0 ? fmt::format("d{}", dims.size()) : std::to_string(size));
        if (size < 0)
            settings.dynamicDims.insert(dims.back());
    }
    Weights weights;
    std::string body;
    for (const Json& constant : graph["constants"]) {
        if (constant.contains("value"))
            body += fmt::format("{} = Constant<value_ints = {}>()\n", constant["id"].get<std::string>(),
                                constant["value"].dump());
        else
            weights[constant["id"]] = constant["shape"].get<Shape>();
    }
    for (const Json& op : graph["ops"])
        body += formatOp(op);
    return {fmt::format("g (float[{}] x0) => (float[] {}) {{ {} }}", fmt::join(dims, ","),
                        graph["outputs"][0].get<std::string>(), body),
            weights, settings};
}

ibm_z::DeviceAssignments makeInitialAssignments(const ZModel& model, const Json& testCase)
{
    ibm_z::DeviceAssignments assignments(model.view.ops.size());
    for (const Json& op : testCase["graph"]["ops"]) {
        if (op.contains("preset_device"))
            assignments[*model.view.opByNode[getProducerId(*model.graph, op["id"].get<std::string>())]] =
                parseDevice(op["preset_device"].get<std::string>());
    }
    if (testCase.contains("config")) {
        for (const Pin& pin : ibm_z::readOnnxMlirConfig(model.view, testCase["config"].dump()).pins)
            assignments[*model.view.opByNode[matchNodes(*model.graph, pin.match).front()]] = pin.device;
    }
    return assignments;
}

TEST(OnnxMlirHeuristicsTest, MatchOnnxMlirReferenceCases)
{
    const auto path = findReferenceFile("nnpa-placement-cases.json");
    if (!path)
        GTEST_SKIP() << "the published cases are not available";
    const Json cases = readJsonFile(*path)["cases"];
    ASSERT_EQ(cases.size(), 7);
    const std::map<std::string, Policy> policies = {{"QualifyingOps", Policy::Qualifying},
                                                    {"FasterOps", Policy::Faster}};
    for (const Json& testCase : cases) {
        const ZModel model = makeCaseModel(testCase);
        const ibm_z::DeviceAssignments assignments = ibm_z::assignDevicesAsOnnxMlir(
            model.view, policies.at(testCase["heuristic"]), makeInitialAssignments(model, testCase));
        for (const auto& expected : testCase["expected"].items()) {
            const auto op = model.view.opByNode[getProducerId(*model.graph, expected.key())];
            const Json actualDevice = op && assignments[*op] ? Json(toString(*assignments[*op])) : Json();
            EXPECT_EQ(actualDevice, expected.value()) << testCase["id"] << " " << expected.key();
        }
    }
}

// On a z17 the CPU's Sigmoid regression is negative below 30,500 elements, and the compiler does not clamp it.
TEST(OnnxMlirHeuristicsTest, UseUnclampedRegressions)
{
    const ZModel model("g (float[100,256] x) => (float[] y) { y = Sigmoid(x) }", {});
    EXPECT_THAT(model.placeNodes(Policy::Faster), Each(Device::Cpu));
    EXPECT_THAT(model.placeNodes(Policy::Optimal), Each(ibm_z::kNnpa));
}

// With 1 row the CPU takes 2.1 µs and the NNPA 2.0; with 128 rows, 28 and 2.8. FasterOpsWSU assumes 1 row, and the LLM
// variant assumes 128.
TEST(OnnxMlirHeuristicsTest, UseCompilerDefaultsForDynamicDims)
{
    const ZModel model("g (float[1,n,64] x) => (float[] y) { y = MatMul(x, w) }", {{"w", {64, 64}}},
                       {.dims = {{"n", 512}}, .dynamicDims = {"n"}});
    EXPECT_THAT(model.placeNodes(ibm_z::kFasterWsu), Each(Device::Cpu));
    EXPECT_THAT(model.placeNodes(ibm_z::kFasterWsuLlm), Each(ibm_z::kNnpa));
}

// At 64×64×64 on a z17, a Relu takes 25.6 µs on the CPU and 14.1 on the NNPA; a Stick 23.0 and an Unstick 37.2.
TEST(OnnxMlirHeuristicsTest, IncludeTransferCostsFromAdjacentOpDevices)
{
    const ZModel cpuNeighborsModel("g (float[64,64,64] x) => (float[] y) { a = Neg(x) b = Relu(a) y = Neg(b) }", {});
    EXPECT_THAT(cpuNeighborsModel.placeNodes(Policy::Faster), ElementsAre(Device::Cpu, ibm_z::kNnpa, Device::Cpu));
    EXPECT_THAT(cpuNeighborsModel.placeNodes(ibm_z::kFasterWsu), Each(Device::Cpu));

    const ZModel nnpaNeighborsModel("g (float[64,64,64] x) => (float[] y) { a = Exp(x) b = Relu(a) y = Exp(b) }", {});
    EXPECT_THAT(nnpaNeighborsModel.placeNodes(ibm_z::kFasterWsu), Each(ibm_z::kNnpa));
}

// At 64×64×64, a Tanh takes 369 µs on the CPU and 11.4 on the NNPA, or 71.6 with a Stick and an Unstick. At 1×64×64 the
// times are 6.1, 2.1 and 4.5 µs, so the speedup is above 1× but below 3×.
TEST(OnnxMlirHeuristicsTest, MuchFasterPolicyRequiresThreefoldSpeedup)
{
    const auto getTanhDevice = [](std::int64_t batchCount, Policy policy) {
        return ZModel("g (float[n,64,64] x) => (float[] y) { a = Neg(x) b = Tanh(a) y = Neg(b) }", {},
                      {.dims = {{"n", batchCount}}})
            .placeNodes(policy)[1];
    };
    EXPECT_EQ(getTanhDevice(64, ibm_z::kMuchFasterWsu), ibm_z::kNnpa);
    EXPECT_EQ(getTanhDevice(1, ibm_z::kMuchFasterWsu), Device::Cpu);
    EXPECT_EQ(getTanhDevice(1, ibm_z::kFasterWsu), ibm_z::kNnpa);
}

TEST(OnnxMlirHeuristicsTest, AssumeOpWithoutRegressionIsFasterOnNnpa)
{
    const ZModel model("g (float[2] x) => (float[] y) { y = Sqrt(x) }", {});
    EXPECT_THAT(model.placeNodes(ibm_z::kFasterWsu), Each(ibm_z::kNnpa));
    EXPECT_THAT(model.placeNodes(ibm_z::kFasterWsuLlm), Each(Device::Cpu));
}

} // namespace
} // namespace placelens::test
