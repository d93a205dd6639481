#include "backends/onnxruntime/session/baselines.h"

#include "backends/onnxruntime/session/probe_model.h"
#include "backends/onnxruntime/session/steady_timing.h"
#include "backends/runtime/gpu_device.h"
#include "backends/runtime/inputs.h"
#include "core/base/log.h"

#include <ranges>

namespace placelens::ort {

std::function<void()> Baselines::prepareRun(MeasuredBaseline::Kind kind, const Graph& graph,
                                            std::span<const Tensor> inputs, bool fixesDims)
{
    PlacedModel& model =
        fixesDims && !graph.dims.empty() ? getOrCreateSpecializedModel(kind, graph) : getOrCreateModel(kind, graph);
    const auto runModel = [&model, &graph, inputs] { model.run(graph, inputs); };
    runModel();
    return runModel;
}

DefaultPlacement Baselines::getDefaultPlacement(const Graph& graph, MeasurementStore& store,
                                                const ProgressCallback& progress)
{
    return store.getOrMeasure<DefaultPlacement>(
        fmt::format("model {} at {}", graph.model->getFingerprint(), formatDims(graph.dims)),
        [&] { return measureDefaultPlacement(graph, progress); });
}

PlacedModel& Baselines::getOrCreateModel(MeasuredBaseline::Kind kind, const Graph& graph)
{
    if (!m_placedModels.contains(kind))
        m_placedModels.emplace(
            kind, PlacedModel::createSingleSession(m_context, graph,
                                                   {.usesProviders = kind == MeasuredBaseline::Kind::RuntimeDefault}));
    return m_placedModels.at(kind);
}

PlacedModel& Baselines::getOrCreateSpecializedModel(MeasuredBaseline::Kind kind, const Graph& graph)
{
    const std::pair key(kind, graph.dims);
    if (!m_specializedModels.contains(key)) {
        m_placedModels.erase(kind); // Frees its weights.
        const std::vector devices(graph.nodes.size(), kind == MeasuredBaseline::Kind::CpuOnly ? Device::Cpu : kGpu);
        m_specializedModels.emplace(key, PlacedModel::createPartitions(m_context, graph, devices, false));
    }
    return m_specializedModels.at(key);
}

DefaultPlacement Baselines::measureDefaultPlacement(const Graph& graph, const ProgressCallback& progress)
{
    using enum MeasuredBaseline::Kind;
    constexpr RoundBudget kBudget{.minRoundCount = 3, .maxRoundCount = 30, .duration = std::chrono::seconds(2)};
    constexpr std::string_view kStage = "Running the runtime's own placement";
    progress(kStage, 0);
    try {
        getOrCreateModel(CpuOnly, graph);
    } catch (const Ort::Exception& error) {
        // A model may have ops or types that only a provider implements.
        if (m_context.providers.getProviders().empty() || error.GetOrtErrorCode() != ORT_NOT_IMPLEMENTED)
            throw Error("ONNX Runtime {} cannot load the model: {}", m_context.providers.getVersion(),
                        describeOrtError(error));
    }

    DefaultPlacement placement;
    std::vector<std::optional<Microseconds>*> results;
    std::vector<std::function<void()>> candidates;
    const std::vector<Tensor> inputs = generateInputs(graph).tensors;
    try {
        candidates.push_back(prepareRun(CpuOnly, graph, inputs));
        results.push_back(&placement.cpuTime);
    } catch (const Ort::Exception& error) {
        logWarning("The CPU provider cannot run the model on generated inputs: {}", describeOrtError(error));
    }
    try {
        if (!m_context.providers.getProviders().empty()) {
            for (const auto& [node, device] : getOrCreateModel(RuntimeDefault, graph).getAssignedDevices(graph))
                (device == Device::Cpu ? placement.cpuNodes : placement.acceleratorNodes).insert(node);
            candidates.push_back(prepareRun(RuntimeDefault, graph, inputs));
            results.push_back(&placement.defaultTime);
        }
    } catch (const Ort::Exception& error) {
        requireWorkingProviders(m_context);
        // If the CPU provider fails to run it too, the cause is the generated inputs.
        if (!results.empty() || !m_placedModels.contains(RuntimeDefault))
            placement.failure = describeOrtError(error);
    }
    if (candidates.empty())
        return placement;

    InterleavedTimes times = timeSteadyRuns(
        candidates, kBudget, [&](std::string_view /*stage*/, double fraction) { progress(kStage, fraction); });
    for (auto [result, samples] : std::views::zip(results, times.samples))
        *result = summarizeSamples(std::move(samples)).median;
    placement.isDisturbed = times.isDisturbed;
    return placement;
}

} // namespace placelens::ort
