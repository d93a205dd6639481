#include "core/model/model.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/model/file_signatures.h"
#include "core/model/functions.h"
#include "core/model/input_dims.h"
#include "core/model/opsets.h"
#include "core/model/proto_conversion.h"
#include "core/model/random_weights.h"
#include "core/model/strip_initializers.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace placelens {
namespace {

namespace fs = std::filesystem;

struct DataReference
{
    std::string location;
    std::size_t offset = 0;
    std::optional<std::size_t> length;
};

DataReference parseDataReference(const onnx::TensorProto& tensor)
{
    const auto parseSize = [&](const std::string& text) {
        const auto value = parseNumber<std::size_t>(text);
        if (!value)
            throw Error("tensor '{}' is corrupt: '{}' is not an offset or a length.", tensor.name(), text);
        return *value;
    };
    DataReference reference;
    for (const auto& entry : tensor.external_data()) {
        if (entry.key() == "location")
            reference.location = entry.value();
        else if (entry.key() == "offset")
            reference.offset = parseSize(entry.value());
        else if (entry.key() == "length")
            reference.length = parseSize(entry.value());
    }
    return reference;
}

bool isDataInRange(const onnx::TensorProto& tensor, const DataReference& reference, std::uintmax_t fileSize)
{
    return tensor.data_location() != onnx::TensorProto::EXTERNAL ||
           (reference.offset <= fileSize &&
            std::cmp_less_equal(getTensorType(tensor).getByteSize(), fileSize - reference.offset));
}

bool isInsideDirectory(const fs::path& file, const fs::path& directory)
{
    const fs::path relativePath = file.lexically_relative(directory);
    return !relativePath.empty() && *relativePath.begin() != "..";
}

} // namespace

Model::Model(const fs::path& path, MissingWeightsPolicy missingWeightsPolicy)
    : m_path(fs::absolute(path))
    , m_missingWeightsPolicy(missingWeightsPolicy)
    , m_file(std::make_shared<MappedFile>(path))
    , m_proto(std::make_unique<onnx::ModelProto>())
    , m_externalFiles(std::make_shared<ExternalFileCache>())
{
    try {
        rejectNonOnnxFile(m_file->getText());
        const std::string strippedModel = stripInitializerData(*m_file);
        if (!m_proto->ParseFromString(strippedModel) || !m_proto->has_graph())
            throw Error("the file is corrupt or incomplete, or is not an ONNX model. Export or download it again.");
        if (m_proto->ir_version() >= 3 && m_proto->opset_import().empty())
            throw Error("the file is incomplete: it imports no opset. Export or download it again.");
        requireKnownOpset(*m_proto);
        m_fingerprint = computeDigest(strippedModel);
        m_hasInlinedFunctions = !m_proto->functions().empty();
        inlineFunctions(*m_proto);
        scanExternalDataFiles();
    } catch (const std::runtime_error& error) {
        throw Error("cannot open {}: {}", path.string(), error.what());
    }
    m_file->releasePages(m_file->getBytes());
    analyzeInputs();
}

Model::Model(const Model& source, onnx::ModelProto&& proto)
    : m_path(source.m_path)
    , m_missingWeightsPolicy(source.m_missingWeightsPolicy)
    , m_file(source.m_file)
    , m_proto(std::make_unique<onnx::ModelProto>(std::move(proto)))
    , m_isDerived(true)
    , m_hasInlinedFunctions(source.m_hasInlinedFunctions)
    , m_fileSizesByLocation(source.m_fileSizesByLocation)
    , m_externalFiles(source.m_externalFiles)
{
    scanExternalDataFiles();
    analyzeInputs();
}

Model::~Model() = default;

const std::string& Model::getFingerprint() const
{
    // Computed lazily, since hashing serializes the structure, and most derived models are intermediate results.
    if (m_isDerived)
        std::call_once(m_fingerprintFlag, [this] { m_fingerprint = computeDigest(m_proto->SerializeAsString()); });
    return m_fingerprint;
}

void Model::analyzeInputs()
{
    m_symbolicDims = findSymbolicDims(m_proto->graph());
    m_decoder = findDecoder(m_proto->graph());
}

bool Model::hasOp(std::string_view opType) const
{
    return std::ranges::contains(m_proto->graph().node(), opType, &onnx::NodeProto::op_type);
}

void Model::scanExternalDataFiles()
{
    forEachTensor(*m_proto->mutable_graph(), [&](const onnx::TensorProto& tensor) {
        const DataReference reference = parseDataReference(tensor);
        if (reference.location.empty())
            return;
        const auto [file, isNew] = m_fileSizesByLocation.try_emplace(reference.location);
        if (isNew) {
            std::error_code error;
            const std::uintmax_t fileSize = fs::file_size(m_path.parent_path() / reference.location, error);
            file->second = error || isOutsideModelDirectory(reference.location) ? 0 : fileSize;
        }
        m_hasMissingWeights |= !isDataInRange(tensor, reference, file->second);
    });
}

bool Model::canReadTensor(const onnx::TensorProto& tensor) const
{
    const DataReference reference = parseDataReference(tensor);
    const auto file = m_fileSizesByLocation.find(reference.location);
    return file == m_fileSizesByLocation.end() || isDataInRange(tensor, reference, file->second);
}

Tensor Model::readTensor(const onnx::TensorProto& tensor) const
{
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
        return fromProto(tensor);

    TensorType type = getTensorType(tensor);
    const auto byteSize = static_cast<std::size_t>(type.getByteSize());
    const DataReference reference = parseDataReference(tensor);
    if (!type.isStatic() || reference.length.value_or(byteSize) != byteSize)
        throw Error("tensor '{}' is corrupt: {} needs {} bytes, but it holds {}.", tensor.name(), formatType(type),
                    byteSize, reference.length.value_or(0));

    if (m_missingWeightsPolicy == MissingWeightsPolicy::Randomize && !canReadTensor(tensor))
        return makeRandomWeight(tensor.name(), type);
    const auto file = mapExternalDataFile(reference.location);
    if (reference.offset > file->getBytes().size() || byteSize > file->getBytes().size() - reference.offset)
        throw Error("tensor '{}' extends past the end of {}, which may be truncated. Export or download it again.",
                    tensor.name(), (m_path.parent_path() / reference.location).string());

    const auto bytes = file->getBytes().subspan(reference.offset, byteSize);
    const auto releaseMapping = [file, bytes](const void* /*data*/) { file->releasePages(bytes); };
    return {std::move(type), bytes.data(), std::shared_ptr<const void>(bytes.data(), releaseMapping)};
}

std::vector<fs::path> Model::listFiles() const
{
    std::vector<fs::path> paths = {m_path};
    for (const std::string& location : m_fileSizesByLocation | std::views::keys)
        paths.push_back(m_path.parent_path() / location);
    return paths;
}

bool Model::isOutsideModelDirectory(const std::string& location) const
{
    // In a Hugging Face cache, the model and its external data are symbolic links into a shared blob directory.
    std::error_code ignoredError;
    const fs::path canonicalPath = fs::weakly_canonical(m_path.parent_path() / location, ignoredError);
    return !isInsideDirectory(canonicalPath, fs::weakly_canonical(m_path.parent_path())) &&
           !isInsideDirectory(canonicalPath, fs::weakly_canonical(m_path).parent_path());
}

std::shared_ptr<const MappedFile> Model::mapExternalDataFile(const std::string& location) const
{
    if (location.empty())
        return m_file;

    const std::scoped_lock lock(m_externalFiles->mutex);
    auto& filesByLocation = m_externalFiles->filesByLocation;
    if (const auto it = filesByLocation.find(location); it != filesByLocation.end())
        return it->second;

    const fs::path path = m_path.parent_path() / location;
    if (isOutsideModelDirectory(location))
        throw Error("the model's weights file '{}' is outside the model directory, so it is not read. Save the model "
                    "and its data in the same directory.",
                    location);
    if (!fs::exists(path))
        throw Error("the model's weights file {} is missing. Put it in the model directory, or time the model with "
                    "random weights (`--random-weights`).",
                    path.string());
    auto file = std::make_shared<MappedFile>(path);
    if (file->getText().starts_with(kLfsPointerPrefix))
        throw Error("the model's weights file {} is a Git LFS pointer. Fetch it with `git lfs pull`.", path.string());
    return filesByLocation.emplace(location, std::move(file)).first->second;
}

} // namespace placelens
