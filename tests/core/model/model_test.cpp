#include "core/base/files.h"
#include "core/model/model.h"
#include "core/model/model_copy.h"
#include "core/model/proto_conversion.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// A model with one large weight, parsed by protobuf as the reference.
struct SingleWeightModel
{
    SingleWeightModel()
        : path(writeModel("g (float[2,64] x) => (float[] y) { t = Transpose(w) y = MatMul(x, t) }", {{"w", {32, 64}}}))
    {
        EXPECT_TRUE(proto.ParseFromString(readFile(path)));
        bytes = getWeight().raw_data();
    }

    onnx::TensorProto& getWeight() { return *proto.mutable_graph()->mutable_initializer(0); }

    /// Saves the model in a new directory.
    fs::path save()
    {
        path = makeScratchPath("") / "model.onnx";
        fs::create_directory(path.parent_path());
        writeFileAtomically(path, proto.SerializeAsString());
        return path;
    }

    fs::path saveWithExternalData(const std::string& location, std::size_t offset)
    {
        getWeight().clear_raw_data();
        setExternalData(getWeight(), location, offset, bytes.size());
        return save();
    }

    fs::path path;
    onnx::ModelProto proto;
    std::string bytes;
};

std::string readWeightBytes(const fs::path& path)
{
    const auto graph = loadGraph(path);
    const Tensor weight = graph->getConstant(getValueId(*graph, "w"));
    return {reinterpret_cast<const char*>(weight.getBytes().data()), weight.getBytes().size()};
}

std::string getLoadError(std::string_view content)
{
    const auto path = makeScratchPath(".onnx");
    writeFileAtomically(path, content);
    return captureErrorMessage([&] { Model{path}; });
}

TEST(ModelTest, LoadsInlineWeightsLazily)
{
    const SingleWeightModel model;
    EXPECT_LT(Model(model.path).getProto().ByteSizeLong(), 512);
    EXPECT_EQ(readWeightBytes(model.path), model.bytes);
}

TEST(ModelTest, ReadsWeightsFromFloatData)
{
    SingleWeightModel model;
    const Tensor weight = fromProto(model.getWeight());
    model.getWeight().clear_raw_data();
    model.getWeight().mutable_float_data()->Add(weight.getValues<float>().begin(), weight.getValues<float>().end());
    EXPECT_EQ(readWeightBytes(model.save()), model.bytes);
}

TEST(ModelTest, ReadsExternalWeightsAndBindsWithoutThem)
{
    SingleWeightModel model;
    const fs::path path = model.saveWithExternalData("weights.bin", 3);
    const auto graph = loadGraph(path);
    EXPECT_TRUE(graph->nodes[0].folded);
    EXPECT_THAT(graph->getShape(getValueId(*graph, "y")), testing::ElementsAre(2, 32));
    EXPECT_THAT(captureErrorMessage([&] { readWeightBytes(path); }), HasSubstr("weights.bin is missing"));

    writeFileAtomically(path.parent_path() / "weights.bin", "pad" + model.bytes.substr(1));
    EXPECT_THAT(captureErrorMessage([&] { readWeightBytes(path); }), HasSubstr("past the end"));
    writeFileAtomically(path.parent_path() / "weights.bin", "pad" + model.bytes);
    EXPECT_EQ(readWeightBytes(path), model.bytes);
}

TEST(ModelTest, RejectsWeightsOutsideModelDirectory)
{
    SingleWeightModel model;
    const fs::path outsidePath = makeScratchPath(".bin");
    writeFileAtomically(outsidePath, model.bytes);
    for (const std::string& location :
         {"../" + outsidePath.filename().string(), outsidePath.string(), std::string("link.bin")}) {
        const fs::path path = model.saveWithExternalData(location, 0);
        fs::create_symlink(outsidePath, path.parent_path() / "link.bin");
        EXPECT_THAT(captureErrorMessage([&] { readWeightBytes(path); }), HasSubstr("outside the model directory"))
            << location;
    }
}

TEST(ModelTest, FollowsHuggingFaceCacheSymlinks)
{
    SingleWeightModel model;
    const fs::path blob = model.saveWithExternalData("model.data", 0);
    writeFileAtomically(blob.parent_path() / "0123abcd", model.bytes);
    const fs::path snapshot = makeScratchPath("");
    fs::create_directory(snapshot);
    fs::create_symlink(blob, snapshot / "model.onnx");
    fs::create_symlink(blob.parent_path() / "0123abcd", snapshot / "model.data");
    EXPECT_EQ(readWeightBytes(snapshot / "model.onnx"), model.bytes);
}

TEST(ModelTest, IdentifiesNonOnnxFiles)
{
    using namespace std::string_view_literals;
    EXPECT_THAT(getLoadError(""), HasSubstr("empty"));
    EXPECT_THAT(getLoadError("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
    EXPECT_THAT(getLoadError("PK\x03\x04 data.pkl"), HasSubstr("PyTorch"));
    EXPECT_THAT(getLoadError("\x10\0\0\0\0\0\0\0{\"a\": 1}"sv), HasSubstr("safetensors"));
    EXPECT_THAT(captureErrorMessage([] { Model{makeScratchPath(".onnx")}; }), HasSubstr("No such file"));
    EXPECT_THAT(captureErrorMessage([] { Model{getScratchDirectory()}; }), HasSubstr("a directory"));
}

TEST(ModelTest, RejectsFileTruncatedAtAnyOffset)
{
    const std::string content = readFile(SingleWeightModel().path);
    for (std::size_t length = 1; length < content.size() / 2; length += 1 + length / 8)
        EXPECT_THAT(getLoadError(content.substr(0, length)), testing::ContainsRegex("truncated|incomplete")) << length;
}

TEST(ModelCopyTest, PreservesNodesAndWeights)
{
    const SingleWeightModel model;
    onnx::ModelProto copiedModel;
    ASSERT_TRUE(copiedModel.ParseFromString(copyModel(Model(model.path), makeScratchPath(".onnx"))));
    EXPECT_EQ(copiedModel.graph().node(1).op_type(), "MatMul");
    EXPECT_EQ(copiedModel.graph().initializer(0).raw_data(), model.bytes);
}

} // namespace
} // namespace placelens::test
