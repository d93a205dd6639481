#include "core/base/json.h"
#include "core/model/proto_conversion.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

#include <algorithm>

// Edge-case models that other tools fail on. Each outputs a 4×32 tensor unless it sets `shape`, and the output must
// match ONNX Runtime's.

namespace placelens::test {
namespace {

constexpr std::string_view kPerceptron =
    "g (float[4,64] x) => (float[] y) { a = MatMul(x, w) b = Relu(a) y = MatMul(b, v) }";

struct EdgeCaseModel
{
    std::string name;
    std::function<void(onnx::ModelProto&)> modifyModel = [](onnx::ModelProto& /*model*/) {};
    std::string_view text = kPerceptron;
    std::vector<std::string> options;
    std::string weightsLocation; // The external data file, or empty for embedded weights.
    Shape shape = {4, 32};

    std::filesystem::path writeFiles() const
    {
        onnx::ModelProto model;
        EXPECT_TRUE(
            model.ParseFromString(readFile(writeModel(text, {{"w", {64, 128}}, {"v", {128, 32}}, {"u", {64, 32}}}))));
        modifyModel(model);
        const auto directory = makeScratchPath("");
        std::filesystem::create_directory(directory);
        std::string data;
        forEachTensor(*model.mutable_graph(), [&](onnx::TensorProto& tensor) {
            if (weightsLocation.empty())
                return;
            const std::string bytes = toProto(fromProto(tensor)).raw_data();
            tensor.clear_raw_data();
            tensor.clear_int32_data();
            tensor.clear_int64_data();
            tensor.clear_float_data();
            setExternalData(tensor, weightsLocation, data.size(), bytes.size());
            data += bytes;
        });
        writeFileAtomically(directory / "weights.bin", data);
        writeFileAtomically(directory / "model.onnx", model.SerializeAsString());
        return directory / "model.onnx";
    }

    ProcessResult runCommand(const std::string& command, const std::vector<std::string>& extraOptions) const
    {
        std::vector<std::string> arguments = {command, writeFiles(), "--target", "z17", "--format", "json"};
        arguments.append_range(options);
        arguments.append_range(extraOptions);
        return runPlacelens(arguments);
    }

    friend std::ostream& operator<<(std::ostream& stream, const EdgeCaseModel& model) { return stream << model.name; }
};

auto& getFirstInputDim(onnx::ModelProto& model)
{
    return *model.mutable_graph()
                ->mutable_input(0)
                ->mutable_type()
                ->mutable_tensor_type()
                ->mutable_shape()
                ->mutable_dim(0);
}

void downgradeToOpset7(onnx::ModelProto& model)
{
    model.set_ir_version(3);
    model.mutable_opset_import(0)->set_version(7);
    model.mutable_opset_import()->DeleteSubrange(1, model.opset_import_size() - 1);
    for (const onnx::TensorProto& weight : model.graph().initializer()) {
        onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
        input.set_name(weight.name());
        *input.mutable_type() = toProto(getTensorType(weight));
    }
}

std::vector<EdgeCaseModel> listEdgeCaseModels()
{
    using Proto = onnx::ModelProto;
    const std::vector<std::string> shape = {"--shape", "x=4x64"};
    return {
        {"unnamedNodes"},
        {"duplicateNames",
         [](Proto& model) {
             for (auto& node : *model.mutable_graph()->mutable_node())
                 node.set_name("fc");
         }},
        {"unsortedNodes", [](Proto& model) { model.mutable_graph()->mutable_node()->SwapElements(0, 2); }},
        {"opset7WithWeightsAsInputs", downgradeToOpset7,
         "g (float[4,64] x) => (float[] y) { a = MatMul(x, u) y, mask = Dropout(a) }"},
        {"newestOpset",
         [](Proto& model) {
             model.set_ir_version(onnx::IR_VERSION);
             model.mutable_opset_import(0)->set_version(26);
         }},
        {"namedDim", [](Proto& model) { getFirstInputDim(model).set_dim_param("N"); }, kPerceptron, {"--dim", "N=4"}},
        {"dimOfMinusOne", [](Proto& model) { getFirstInputDim(model).set_dim_value(-1); }, kPerceptron, shape},
        {"dimOfQuestionMark", [](Proto& model) { getFirstInputDim(model).set_dim_param("?"); }, kPerceptron, shape},
        {"emptyDim", [](Proto& model) { getFirstInputDim(model).Clear(); }, kPerceptron, shape},
        {.name = "inputWithNoShape", .text = "g (float[] x) => (float[] y) { y = MatMul(x, u) }", .options = shape},
        {.name = "externalShape",
         .text = "g (float[2,64] x) => (float[] y) <int64[2] s = {-1, 32}> { y = Reshape(x, s) }",
         .weightsLocation = "weights.bin"},
        {.name = "localFunction",
         .text = R"(g (float[4,64] x) => (float[] y) { a = local.dense(x, w) y = local.dense(a, v) }
            <domain: "local", opset_import: ["": 20]> dense (p, q) => (r) { t = MatMul(p, q) r = Tanh(t) })"},
        {.name = "dataDependentBranch",
         .text = R"(g (float[4,64] x) => (float[] y) <float z = {0}> { s = ReduceSum<keepdims = 0>(x) c = Greater(s, z)
            y = If<then_branch = t () => (float[] p) { p = MatMul(x, u) }, else_branch = e () => (float[] q) { n = Neg(x) q = MatMul(n, u) }>(c) })",
         .weightsLocation = "weights.bin"},
        {.name = "branchValidOnlyForOtherShapes",
         .text = R"(g (float[n,32] x) => (float[] y) <int64 one = {1}, int64 zero = {0}> {
            s = Shape(x) rows = Gather(s, zero) c = Equal(rows, one)
            y = If<then_branch = t () => (float[] p) { a = Constant<value = int64[1] {0}>() p = Squeeze(x, a) }, else_branch = e () => (float[] q) { q = Identity(x) }>(c) })",
         .options = {"--dim", "n=4"}},
        {.name = "intermediateSequence",
         .text = R"(g (float[4,64] x) => (float[] y) <int64 one = {1}, int64 half = {32}> {
            parts = SplitToSequence<axis = 1>(x, half) y = SequenceAt(parts, one) })"},
        {.name = "sequenceAndOptionalInputs",
         .text = R"(g (seq(float[4,32]) many, optional(float[4,32]) maybe) => (float[] y) <int64 zero = {0}> {
            a = SequenceAt(many, zero) b = OptionalGetElement(maybe) y = Add(a, b) })"},
        {.name = "functionWithDefaultsAndSeparateOpset",
         .text = R"(g (float[4,32] x) => (float[] y) { y = local.leak(x) }
            <domain: "local", opset_import: ["": 17]> leak <slope: float = 0.5> (p) => (r) { r = LeakyRelu<alpha: float = @slope>(p) })"},
        {.name = "randomOpInBranch", .text = R"(g (float[4,32] x, bool c) => (float[] y) {
            y = If<then_branch = t () => (float[] p) { p = RandomNormalLike(x) }, else_branch = e () => (float[] q) { q = Neg(x) }>(c) })"},
        {.name = "contribOp",
         .text = "g (float[4,64] x) => (float[] y) { a = MatMul(x, u) y = com.microsoft.FastGelu(a) }"},
        {.name = "halfErf", .text = "g (float16[4,32] x) => (float16[] y) { y = Erf(x) }"},
        {.name = "emptyTensor", .text = "g (float[0,64] x) => (float[] y) { y = MatMul(x, u) }", .shape = {0, 32}},
    };
}

Json getShapeOfY(const Json& placement)
{
    const auto producesY = [](const Json& op) { return op["outputs"][0]["name"] == "y"; };
    return (*std::ranges::find_if(placement["ops"], producesY))["outputs"][0]["shape"];
}

class EdgeCaseModelTest : public testing::TestWithParam<EdgeCaseModel>
{
};

TEST_P(EdgeCaseModelTest, IsEstimatedAndRuns)
{
    for (const ProcessResult& result :
         {GetParam().runCommand("place", {}), GetParam().runCommand("run", {"--verify", "--repeat", "1"})}) {
        ASSERT_EQ(result.exitCode, 0) << result.stderrText;
        const Json placement = Json::parse(result.stdoutText);
        EXPECT_EQ(getShapeOfY(placement), Json(GetParam().shape));
        EXPECT_EQ(placement["total"]["unpriced_ops"], 0);
    }
}

INSTANTIATE_TEST_SUITE_P(Models, EdgeCaseModelTest, testing::ValuesIn(listEdgeCaseModels()),
                         testing::PrintToStringParamName());

TEST(HuggingFaceCacheTest, VerifiesSymlinkedModelThatOnnxRuntimeMustCopy)
{
    const EdgeCaseModel model{
        .text = "g (float[4,64] x) => (float[] y) <int64[1] s = {-1}> { a = MatMul(x, w) y = Reshape(a, s) }",
        .weightsLocation = "model.data"};
    const auto blobs = model.writeFiles().parent_path();
    const auto snapshot = makeScratchPath("");
    std::filesystem::create_directory(snapshot);
    std::filesystem::create_symlink(blobs / "model.onnx", snapshot / "model.onnx");
    std::filesystem::create_symlink(blobs / "weights.bin", snapshot / "model.data");
    const ProcessResult result =
        runPlacelens({"run", snapshot / "model.onnx", "--target", "z17", "--repeat", "1", "--verify"});
    EXPECT_EQ(result.exitCode, 0) << result.stderrText;
}

TEST(MissingWeightsTest, AllowsPlacementAndRunWithRandomWeights)
{
    const EdgeCaseModel model{.weightsLocation = "lost.bin"};
    EXPECT_EQ(getShapeOfY(Json::parse(model.runCommand("place", {}).stdoutText)), Json(model.shape));
    EXPECT_THAT(model.runCommand("run", {}).stderrText,
                testing::ContainsRegex("lost.bin is missing.*--random-weights"));

    const auto placementFile = makeScratchPath(".json");
    const ProcessResult run = model.runCommand("run", {"--random-weights", "--repeat", "1", "-o", placementFile});
    ASSERT_EQ(run.exitCode, 0) << run.stderrText;
    EXPECT_THAT(readFile(placementFile), testing::HasSubstr("random weights in place of the missing ones"));
    EXPECT_THAT(model.runCommand("run", {"--random-weights", "--verify"}).stderrText,
                testing::HasSubstr("cannot be verified"));
    // The nodes have no names, so the export needs a copy of the model.
    EXPECT_THAT(
        runPlacelens({"place", placementFile, "--format", "onnx-mlir", "-o", makeScratchPath(".json")}).stderrText,
        testing::HasSubstr("would have random weights"));
}

TEST(MissingWeightsTest, ShapeTensorsAreNeverRandomized)
{
    const EdgeCaseModel model{
        .text = "g (float[4,64] x) => (float[] y) <int64[2] s = {-1, 32}> { a = MatMul(x, w) y = Reshape(a, s) }",
        .weightsLocation = "lost.bin"};
    EXPECT_EQ(Json::parse(model.runCommand("place", {}).stdoutText)["total"]["unpriced_ops"], 1);
    EXPECT_THAT(model.runCommand("run", {"--random-weights"}).stderrText, testing::HasSubstr("'s' determines a shape"));
    const EdgeCaseModel resizeModel{
        .text = R"(g (float[2,16] x) => (float[] y) { k = Constant<value = float[2] {2, 2}>() y = Resize(x, "", k) })",
        .weightsLocation = "lost.bin"};
    EXPECT_THAT(resizeModel.runCommand("run", {"--random-weights"}).stderrText,
                testing::HasSubstr("'k' determines a shape"));
}

TEST(MissingWeightsTest, MissingZeroPointsAllowPlacement)
{
    const EdgeCaseModel model{.text = R"(g (uint8[4,2] x) => (y) <int8[2,2] q = {1, 2, 3, 4}, int8[2] z = {0, 0}> {
                                 y = MatMulInteger(x, q, "", z) })",
                              .weightsLocation = "lost.bin"};
    const ProcessResult result = runPlacelens({"place", model.writeFiles(), "--target", "cpu"});
    EXPECT_EQ(result.exitCode, 0) << result.stderrText;
}

TEST(QuantizationAxisTest, OutOfRangeAxisFailsRunButNotPlacement)
{
    const auto model = writeModel(R"(g (int8[8] q, float[8] s) => (y) {
        y = DequantizeLinear<axis = 1000000000>(q, s) })");
    EXPECT_EQ(runPlacelens({"place", model, "--target", "cpu"}).exitCode, 0);
    EXPECT_THAT(runPlacelens({"run", model, "--target", "cpu"}).stderrText, testing::HasSubstr("DequantizeLinear"));
}

TEST(UnknownOpTest, IsReportedWhileOtherOpsAreEstimated)
{
    const EdgeCaseModel model{.text = "g (float[4,64] x) => (float[4,32] y) { a = MatMul(x, u) y = local.Mystery(a) }"};
    const Json total = Json::parse(model.runCommand("place", {}).stdoutText)["total"];
    EXPECT_EQ(total["unpriced_ops"], 1);
    EXPECT_GT(total["estimated_us"], 0);
    EXPECT_THAT(model.runCommand("run", {}).stderrText, testing::HasSubstr("Mystery"));
}

} // namespace
} // namespace placelens::test
