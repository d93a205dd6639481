#pragma once

#include "backends/onnxruntime/ort_library.h"
#include "backends/onnxruntime/profile/ort_trace.h"
#include "backends/onnxruntime/serialized_model.h"
#include "backends/onnxruntime/session/provider_set.h"
#include "core/base/temporary_directory.h"

#include <map>
#include <mutex>

namespace placelens::ort {

/// What all sessions of one target share.
struct SessionContext
{
    ProviderSet providers;
    int threadCount = 0; // Zero selects the runtime's default.
};

struct SessionSettings
{
    bool usesProviders = false; // If false, the session has only the CPU provider.
    bool usesAnnotations = false;
    bool isProfiled = false; // Until endProfiling().
    bool runsAlone = false;  // No other session runs meanwhile, so the threads may spin between runs.
};

using OrtValues = std::map<std::string, Ort::Value, std::less<>>;

/// An ONNX Runtime session with its default optimisations. Methods throw Ort::Exception if the runtime fails.
class ModelSession
{
public:
    ModelSession(const SessionContext& context, const SerializedModel& model, const SessionSettings& settings);
    ~ModelSession() = default;
    ModelSession(const ModelSession&) = delete;
    ModelSession& operator=(const ModelSession&) = delete;

    /// Reads the session's inputs from `values`, and adds its outputs.
    void run(OrtValues& values);

    /// Copies the inputs in `values` to the devices that read them. The outputs stay on the devices that write them,
    /// unless `downloadsOutputs` is set.
    Ort::IoBinding bindOnDevice(const OrtValues& values, bool downloadsOutputs);
    void run(const Ort::IoBinding& binding);

    /// The nodes that each provider took, before the later fusions. Only Op::name, Op::type and Op::device are set.
    /// Before version 1.31, the runtime omits some accelerator nodes.
    std::vector<OrtRun::Op> getAssignedNodes() const;

    /// Returns the runs so far. Later runs have no profiling overhead.
    std::vector<OrtRun> endProfiling();

    /// The first warning that the runtime logged, which may say why a provider declined a node.
    std::string getFirstWarning() const;

private:
    static void handleLogMessage(void* session, OrtLoggingLevel severity, const char* category, const char* logId,
                                 const char* location, const char* message);
    Ort::SessionOptions makeOptions(const SessionContext& context, const SessionSettings& settings);

    mutable std::mutex m_warningMutex;
    std::string m_firstWarning;
    std::optional<TemporaryDirectory> m_profileDirectory;
    Ort::Session m_session{nullptr};
    std::vector<std::string> m_inputNames;
    std::vector<std::string> m_outputNames;
};

} // namespace placelens::ort
