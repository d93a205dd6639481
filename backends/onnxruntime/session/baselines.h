#pragma once

#include "backends/onnxruntime/cost/measurement_store.h"
#include "backends/onnxruntime/session/placed_model.h"
#include "core/profile/profile.h"

#include <set>

namespace placelens::ort {

/// The runtime's own placement of a graph, and the graph's latency without a plan.
struct DefaultPlacement
{
    std::set<NodeId> cpuNodes;         // The nodes that no provider supports.
    std::set<NodeId> acceleratorNodes; // Other nodes were absorbed by a fusion, or the runtime does not list them.
    std::string failure;               // The error, if the providers cannot run the whole model.
    std::optional<Microseconds> cpuTime;
    std::optional<Microseconds> defaultTime;
    bool isDisturbed = false;

    bool isTransient() const { return isDisturbed || !failure.empty(); }

    static void mapFields(auto& archive, auto& record)
    {
        archive.mapRequired("cpu_nodes", record.cpuNodes);
        archive.mapRequired("accelerator_nodes", record.acceleratorNodes);
        archive.mapRequired("failure", record.failure);
        archive.mapOptional("cpu_us", record.cpuTime);
        archive.mapOptional("default_us", record.defaultTime);
        archive.mapRequired("disturbed", record.isDisturbed);
    }
};

/// The sessions of one model that plans are compared with. Each is created on first use.
class Baselines
{
public:
    /// `context` must outlive this object.
    Baselines(const SessionContext& context, std::shared_ptr<const Model> model)
        : m_context(context)
        , m_model(std::move(model))
    {}

    const std::shared_ptr<const Model>& getModel() const { return m_model; }

    /// Warms up the baseline, and returns a function that runs it. `graph` and `inputs` must outlive the function.
    /// Throws Ort::Exception if the runtime fails. With `fixesDims`, the model is specialized to the graph's
    /// dimensions, as a plan's partitions are, so that this gain is not credited to the plan.
    std::function<void()> prepareRun(MeasuredBaseline::Kind kind, const Graph& graph, std::span<const Tensor> inputs,
                                     bool fixesDims = false);

    /// Reads the result from `store`, or else runs the baselines on generated inputs. Throws Error if the CPU provider
    /// cannot load the model.
    DefaultPlacement getDefaultPlacement(const Graph& graph, MeasurementStore& store, const ProgressCallback& progress);

private:
    PlacedModel& getOrCreateModel(MeasuredBaseline::Kind kind, const Graph& graph);
    PlacedModel& getOrCreateSpecializedModel(MeasuredBaseline::Kind kind, const Graph& graph);
    DefaultPlacement measureDefaultPlacement(const Graph& graph, const ProgressCallback& progress);

    const SessionContext& m_context;
    std::shared_ptr<const Model> m_model;
    std::map<MeasuredBaseline::Kind, PlacedModel> m_placedModels;
    std::map<std::pair<MeasuredBaseline::Kind, DimBindings>, PlacedModel> m_specializedModels;
};

} // namespace placelens::ort
