#include "core/model/model_copy.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/model/limits.h"
#include "core/model/proto_conversion.h"

#include <vector>

namespace placelens {
namespace {

// Embedding needs twice the size of the weights in memory.
constexpr std::int64_t kMaxEmbeddedBytes = std::int64_t{256} << 20;

constexpr std::string_view kCopyMarkerKey = "placelens.exported_as";

/// Serializes a ModelProto with one metadata entry. Appending the result to a model adds the entry, since protobuf
/// merges concatenated messages, and lets isModelCopy find the marker without parsing.
std::string serializeCopyMarker(const std::filesystem::path& path)
{
    onnx::ModelProto marker;
    onnx::StringStringEntryProto& entry = *marker.add_metadata_props();
    entry.set_key(std::string(kCopyMarkerKey));
    entry.set_value(escapeUnprintable(path.filename().string()));
    return marker.SerializeAsString();
}

/// Only the external data of an earlier copy at `path` may be replaced.
void checkExternalDataPath(const std::filesystem::path& path)
{
    const std::filesystem::path externalDataPath = getExternalDataPath(path);
    if (wouldReplaceContent(externalDataPath) &&
        !(isModelCopy(path) && MappedFile(path).getText().contains(externalDataPath.filename().string())))
        throw Error("the export needs {} for its external data, but that file exists and does not belong to an earlier "
                    "export. Choose another path, or delete the file.",
                    externalDataPath.string());
}

void writeExternalData(const Model& model, const std::vector<onnx::TensorProto*>& weights,
                       const std::filesystem::path& path)
{
    std::vector<Tensor> mappedTensors;
    std::vector<std::string_view> parts;
    std::size_t offset = 0;
    for (onnx::TensorProto* weight : weights) {
        const auto bytes = mappedTensors.emplace_back(model.readTensor(*weight)).getBytes();
        parts.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        setExternalData(*weight, path.filename().string(), offset, bytes.size());
        offset += bytes.size();
    }
    writeFileAtomically(path, parts);
}

} // namespace

std::filesystem::path getExternalDataPath(const std::filesystem::path& modelPath)
{
    return modelPath.string() + ".data";
}

std::string copyModel(const Model& model, const std::filesystem::path& path)
{
    onnx::ModelProto modelCopy = model.getProto();
    std::vector<onnx::TensorProto*> weights;
    std::int64_t totalBytes = 0;
    forEachTensor(*modelCopy.mutable_graph(), [&](onnx::TensorProto& tensor) {
        if (model.getMissingWeightsPolicy() == MissingWeightsPolicy::Randomize && !model.canReadTensor(tensor))
            throw Error("this export writes a copy of the model, which would have random weights. Put the weights "
                        "file in the model directory.");
        if (tensor.data_location() != onnx::TensorProto::EXTERNAL ||
            getTensorType(tensor).getByteSize() <= kMaxShapeOperandBytes) {
            embedExternalData(model, tensor);
            return;
        }
        weights.push_back(&tensor);
        totalBytes += getTensorType(tensor).getByteSize();
    });
    if (totalBytes > kMaxEmbeddedBytes) {
        checkExternalDataPath(path);
        writeExternalData(model, weights, getExternalDataPath(path));
    } else {
        for (onnx::TensorProto* weight : weights)
            embedExternalData(model, *weight);
    }
    google::protobuf::erase_if(*modelCopy.mutable_metadata_props(),
                               [](const auto& entry) { return entry.key() == kCopyMarkerKey; });
    return modelCopy.SerializeAsString() + serializeCopyMarker(path);
}

bool isModelCopy(const std::filesystem::path& path)
{
    return wouldReplaceContent(path) && MappedFile(path).getText().ends_with(serializeCopyMarker(path));
}

} // namespace placelens
