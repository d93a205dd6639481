#include "backends/onnxruntime/serialized_model.h"

#include "core/base/error.h"
#include "core/model/limits.h"
#include "core/model/opsets.h"
#include "core/model/proto_conversion.h"
#include "core/model/random_ops.h"

namespace placelens::ort {
namespace {

/// ONNX Runtime rejects symlinks that leave the model directory, and every file in a Hugging Face cache is one.
std::filesystem::path resolveExternalDataPaths(const Model& originalModel, onnx::GraphProto& graph)
{
    namespace fs = std::filesystem;
    const fs::path modelDirectory = fs::weakly_canonical(originalModel.getPath().parent_path());
    const fs::path symlinkTargetDirectory = fs::weakly_canonical(originalModel.getPath()).parent_path();
    fs::path directory = fs::weakly_canonical(originalModel.listFiles().back()).parent_path() == symlinkTargetDirectory
                             ? symlinkTargetDirectory
                             : modelDirectory;
    forEachTensor(graph, [&](onnx::TensorProto& tensor) {
        if (getTensorType(tensor).getByteSize() <= kMaxShapeOperandBytes || !originalModel.canReadTensor(tensor))
            embedExternalData(originalModel, tensor);
        for (auto& entry : *tensor.mutable_external_data()) {
            if (entry.key() == "location")
                entry.set_value(
                    fs::relative(entry.value().empty() ? originalModel.getPath() : modelDirectory / entry.value(),
                                 directory)
                        .string());
        }
    });
    return directory;
}

} // namespace

SerializedModel serializeForSession(const Model& model, onnx::ModelProto proto)
{
    forEachNode(*proto.mutable_graph()->mutable_node(), seedRandomOp);
    lowerOpsetForRuntime(proto);
    SerializedModel result{.weightsDirectory = resolveExternalDataPaths(model, *proto.mutable_graph())};
    if (!proto.SerializeToString(&result.bytes))
        throw Error("the model needs more than 2 GiB of embedded constants, which is protobuf's limit.");
    return result;
}

} // namespace placelens::ort
