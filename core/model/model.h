#pragma once

#include "core/model/decoder.h"

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace onnx {
class ModelProto;
class TensorProto;
} // namespace onnx

namespace placelens {

class MappedFile;

/// The behaviour when a run needs weights whose external data file is missing.
enum class MissingWeightsPolicy : std::uint8_t { Fail, Randomize };

/// An ONNX model with its functions inlined. Weights stay on disk until readTensor() is called.
class Model
{
public:
    explicit Model(const std::filesystem::path& path,
                   MissingWeightsPolicy missingWeightsPolicy = MissingWeightsPolicy::Fail);
    /// Derives a model from `source`, whose files and memory mappings it shares. `proto` is an edited copy of
    /// source.getProto(), so its external data references stay valid. The result may outlive `source`.
    Model(const Model& source, onnx::ModelProto&& proto);
    ~Model();
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    /// The source file. If isDerived(), the file holds the weights but not this model's structure, so another program
    /// must be given a serialized copy instead.
    const std::filesystem::path& getPath() const { return m_path; }

    /// Whether this model was derived from another, and so exists only in memory.
    bool isDerived() const { return m_isDerived; }

    /// The model structure. Each large tensor is an external data reference, which readTensor() resolves.
    const onnx::ModelProto& getProto() const { return *m_proto; }

    /// A hash of the structure and of the weights' types and sizes. A placement depends on nothing else in the model.
    const std::string& getFingerprint() const;

    /// Whether getProto() contains nodes that were inlined from local functions.
    bool hasInlinedFunctions() const { return m_hasInlinedFunctions; }

    /// The names of the inputs' symbolic dimensions, in order of first use.
    const std::vector<std::string>& getSymbolicDims() const { return m_symbolicDims; }

    /// Whether the main graph has a node of type `opType`.
    bool hasOp(std::string_view opType) const;

    const std::optional<Decoder>& getDecoder() const { return m_decoder; }
    MissingWeightsPolicy getMissingWeightsPolicy() const { return m_missingWeightsPolicy; }

    bool hasMissingWeights() const { return m_hasMissingWeights; }

    /// False if the data file of `tensor` is missing, truncated or outside the model directory.
    bool canReadTensor(const onnx::TensorProto& tensor) const;

    /// Returns the data of `tensor`, which belongs to getProto(). On-disk data is memory-mapped, and its pages are
    /// released when the last copy of the result is destroyed. Thread-safe.
    Tensor readTensor(const onnx::TensorProto& tensor) const;

    /// Returns the source file, followed by its external data files, including any that a derived model no longer
    /// reads.
    std::vector<std::filesystem::path> listFiles() const;

private:
    struct ExternalFileCache
    {
        std::mutex mutex;
        std::map<std::string, std::shared_ptr<const MappedFile>> filesByLocation;
    };

    void analyzeInputs();
    void scanExternalDataFiles();
    bool isOutsideModelDirectory(const std::string& location) const;
    std::shared_ptr<const MappedFile> mapExternalDataFile(const std::string& location) const;

    std::filesystem::path m_path;
    MissingWeightsPolicy m_missingWeightsPolicy;
    std::shared_ptr<const MappedFile> m_file;
    std::unique_ptr<onnx::ModelProto> m_proto;
    bool m_isDerived = false;
    mutable std::once_flag m_fingerprintFlag;
    mutable std::string m_fingerprint;
    bool m_hasInlinedFunctions = false;
    std::vector<std::string> m_symbolicDims;
    std::optional<Decoder> m_decoder;
    std::map<std::string, std::uintmax_t> m_fileSizesByLocation; // Size of each data file at load time.
    bool m_hasMissingWeights = false;
    std::shared_ptr<ExternalFileCache> m_externalFiles; // Shared with derived models.
};

} // namespace placelens
