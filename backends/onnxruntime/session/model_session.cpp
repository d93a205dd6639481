#include "backends/onnxruntime/session/model_session.h"

#include "backends/onnxruntime/placement/layer_annotations.h"
#include "backends/runtime/gpu_device.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <ranges>

namespace placelens::ort {
namespace {

/// Every selected provider is part of the plan's accelerator, even if its hardware is a CPU.
Device getPlanDevice(std::string_view providerName)
{
    return isCpuProviderName(providerName) ? Device::Cpu : kGpu;
}

} // namespace

ModelSession::ModelSession(const SessionContext& context, const SerializedModel& model, const SessionSettings& settings)
{
    const LogTimer timer;
    Ort::SessionOptions options = makeOptions(context, settings);
    options.AddConfigEntry("session.model_external_initializers_file_folder_path", model.weightsDirectory.c_str());
    m_session = Ort::Session(getOrtEnvironment(), model.bytes.data(), model.bytes.size(), options);
    m_inputNames = m_session.GetInputNames();
    m_outputNames = m_session.GetOutputNames();
    logInfo("Created a session for {} in {}", settings.usesProviders ? context.providers.formatNames() : "the CPU",
            timer.formatElapsedTime());
}

Ort::SessionOptions ModelSession::makeOptions(const SessionContext& context, const SessionSettings& settings)
{
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(context.threadCount);
    options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_WARNING);
    Ort::ThrowOnError(Ort::GetApi().SetUserLoggingFunction(options, handleLogMessage, this));
    options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
    if (!settings.runsAlone)
        options.AddConfigEntry("session.force_spinning_stop", "1");
    if (settings.usesProviders)
        context.providers.appendProviders(options);
    // A node that the first provider declines falls through to the next.
    if (settings.usesAnnotations)
        options.AddConfigEntry(kLayerAssignmentKey,
                               formatLayerAssignment(context.providers.getProviders().front().name).c_str());
    if (settings.isProfiled)
        options.EnableProfiling((m_profileDirectory.emplace().getPath() / "profile").c_str());
    return options;
}

void ModelSession::handleLogMessage(void* session, OrtLoggingLevel /*severity*/, const char* /*category*/,
                                    const char* /*logId*/, const char* /*location*/, const char* message)
{
    auto& self = *static_cast<ModelSession*>(session);
    const std::scoped_lock lock(self.m_warningMutex);
    logInfo("ONNX Runtime warns: {}", message);
    if (self.m_firstWarning.empty())
        self.m_firstWarning = message;
}

void ModelSession::run(OrtValues& values)
{
    std::vector<const char*> inputNames;
    std::vector<const OrtValue*> inputs;
    for (const std::string& name : m_inputNames) {
        inputNames.push_back(name.c_str());
        inputs.push_back(values.at(name));
    }
    const std::vector outputNames(std::from_range, m_outputNames | std::views::transform(&std::string::c_str));
    std::vector<OrtValue*> outputs(outputNames.size());
    Ort::ThrowOnError(Ort::GetApi().Run(m_session, nullptr, inputNames.data(), inputs.data(), inputs.size(),
                                        outputNames.data(), outputNames.size(), outputs.data()));
    for (const auto& [name, output] : std::views::zip(m_outputNames, outputs))
        values.insert_or_assign(name, Ort::Value(output));
}

Ort::IoBinding ModelSession::bindOnDevice(const OrtValues& values, bool downloadsOutputs)
{
    Ort::IoBinding binding(m_session);
    for (const std::string& name : m_inputNames)
        binding.BindInput(name.c_str(), values.at(name));
    binding.SynchronizeInputs();
    const Ort::MemoryInfo hostMemory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    for (const auto& [name, deviceMemory] : std::views::zip(m_outputNames, m_session.GetMemoryInfoForOutputs()))
        binding.BindOutput(name.c_str(), downloadsOutputs || !deviceMemory ? hostMemory.GetConst() : deviceMemory);
    return binding;
}

void ModelSession::run(const Ort::IoBinding& binding)
{
    static const Ort::RunOptions options;
    m_session.Run(options, binding);
}

std::vector<OrtRun::Op> ModelSession::getAssignedNodes() const
{
    std::vector<OrtRun::Op> nodes;
    for (const Ort::ConstEpAssignedSubgraph& subgraph : m_session.GetEpGraphAssignmentInfo()) {
        const Device device = getPlanDevice(subgraph.GetEpName());
        for (const Ort::ConstEpAssignedNode& node : subgraph.GetNodes())
            nodes.push_back({.name = node.GetName(), .type = node.GetOperatorType(), .device = device});
    }
    return nodes;
}

std::vector<OrtRun> ModelSession::endProfiling()
{
    const std::string text = readFile(m_session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get());
    m_profileDirectory.reset();
    std::vector<OrtRun> runs = parseOrtTrace(text);
    // PROVIDER
    return runs;
}

std::string ModelSession::getFirstWarning() const
{
    const std::scoped_lock lock(m_warningMutex);
    return escapeUnprintable(trimWhitespace(m_firstWarning));
}

} // namespace placelens::ort
