#include "tests/core/transform/test_transforms.h"

#include "backends/onnxruntime/ort_evaluator.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/model/bind.h"
#include "tests/support/models.h"

#include <onnx/defs/parser.h>

#include <algorithm>

namespace placelens::test {

TransformResult CallbackTransform::apply(const std::shared_ptr<const Model>& model) const
{
    ModelEditor editor(*model);
    m_editModel(editor);
    return std::move(editor).buildResult();
}

onnx::NodeProto parseNodeProto(const std::string& text)
{
    onnx::NodeProto node;
    if (const auto status = onnx::OnnxParser::Parse(node, text.c_str()); !status.IsOK())
        throw Error("{}", status.ErrorMessage());
    return node;
}

std::filesystem::path writeTransformInputModel()
{
    constexpr std::string_view kGraphText = R"(g (float[batch,64] x) => (float[batch,16] y) {
        ["/fc/Gemm"] fc = Gemm(x, w, b)
        ["/fc/Identity"] copy = Identity(fc)
        ["/act/Neg"] negated = Neg(copy)
        ["/act/Neg_1"] restored = Neg(negated)
        ["/act/Relu"] activation = Relu(restored)
        ["/head/MatMul"] head = MatMul(activation, v)
        y = Tanh(head) })";
    onnx::ModelProto proto;
    if (!proto.ParseFromString(readFile(writeModel(kGraphText, {{"w", {64, 32}}, {"b", {32}}, {"v", {32, 16}}}))))
        throw Error("the test's model does not parse");

    const std::filesystem::path directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    auto& weights = *proto.mutable_graph()->mutable_initializer();
    onnx::TensorProto& weight = *std::ranges::find(weights, std::string_view("w"), &onnx::TensorProto::name);
    writeFileAtomically(directory / "weights.bin", weight.raw_data());
    setExternalData(weight, "weights.bin", 0, weight.raw_data().size());
    weight.clear_raw_data();
    writeFileAtomically(directory / "model.onnx", proto.SerializeAsString());
    return directory / "model.onnx";
}

CallbackTransform makeSplitTransform()
{
    return CallbackTransform([](ModelEditor& editor) {
        editor.replaceNodes({0}, {parseNodeProto(R"(["/fc/MatMul"] unbiased = MatMul(x, w))"),
                                  parseNodeProto(R"(["/fc/Add"] fc = Add(unbiased, b))")});

        editor.replaceNodes({1}, {});
        editor.getMutableNode(2).set_input(0, "fc");

        onnx::TensorProto& scale = *editor.getMutableProto().mutable_graph()->add_initializer();
        scale = toProto(Tensor::fromVector(DataType::Float32, {1}, std::vector<float>{1}));
        scale.set_name("scale");
        editor.insertNode(5, parseNodeProto(R"(["/act/Mul"] scaled = Mul(activation, scale))"));
        editor.getMutableNode(5).set_input(0, "scaled");
    });
}

CallbackTransform makeMergeTransform()
{
    return CallbackTransform([](ModelEditor& editor) {
        editor.replaceNodes({2, 4, 3}, {parseNodeProto(R"(["/act/Merged"] activation = Relu(fc))")});
    });
}

std::shared_ptr<const Graph> bindModel(std::shared_ptr<const Model> model, const DimBindings& dims)
{
    return bindGraph(std::move(model), dims, ort::makeOrtEvaluator());
}

} // namespace placelens::test
