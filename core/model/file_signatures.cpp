#include "core/model/file_signatures.h"

#include "core/base/error.h"

#include <array>

namespace placelens {
namespace {

using namespace std::string_view_literals;

struct FileSignature
{
    std::size_t offset;
    std::string_view bytes;
    std::string_view errorMessage;
};

constexpr std::string_view kPyTorchFileMessage =
    "the file is a PyTorch checkpoint or an archive. Export it with torch.onnx.export.";

constexpr auto kFileSignatures = std::to_array<FileSignature>({
    {0, kLfsPointerPrefix, "the file is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`."},
    {0, "PK\x03\x04", kPyTorchFileMessage},
    {0, "\x80\x02", kPyTorchFileMessage},
    {4, "\0\0\0\0{\""sv,
     "the file is in safetensors format, which has weights but no graph. Export the model to ONNX."},
    {0, "GGUF", "the file is in GGUF format. Export the original model to ONNX."},
    {0, "\x89HDF", "the file is in Keras or HDF5 format. Convert it to ONNX."},
    {4, "TFL3", "the file is a TensorFlow Lite model. Convert it to ONNX."},
    {4, "ORTM", "the file is in ONNX Runtime's ORT format. Open the .onnx file that it was converted from."},
    {0, "\x1f\x8b", "the file is compressed. Decompress it first."},
    {0, "<!", "the file is a web page, not the model. Download the raw file."},
    {0, "<html", "the file is a web page, not the model. Download the raw file."},
});

} // namespace

void rejectNonOnnxFile(std::string_view content)
{
    if (content.empty())
        throw Error("the file is empty. Export or download it again.");
    for (const FileSignature& signature : kFileSignatures) {
        if (content.size() > signature.offset && content.substr(signature.offset).starts_with(signature.bytes))
            throw Error("{}", signature.errorMessage);
    }
}

} // namespace placelens
