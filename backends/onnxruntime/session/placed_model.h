#pragma once

#include "backends/onnxruntime/session/model_session.h"
#include "core/model/graph.h"

#include <list>

namespace placelens::ort {

/// The sessions that run a whole model under one placement. Methods throw Ort::Exception if the runtime fails.
class PlacedModel
{
public:
    /// One session, which does not depend on the graph's dimensions. With `settings.usesAnnotations`, its nodes are
    /// annotated with `devices`.
    static PlacedModel createSingleSession(const SessionContext& context, const Graph& graph,
                                           const SessionSettings& settings, std::span<const Device> devices = {});

    /// One session for each partition of `devices`, at the graph's dimensions. Tensors pass between them through host
    /// memory.
    static PlacedModel createPartitions(const SessionContext& context, const Graph& graph,
                                        std::span<const Device> devices, bool isProfiled);

    std::size_t getSessionCount() const { return m_sessions.size(); }

    /// Returns all tensors that enter or leave a session, by name. `inputs` is in the order of Graph::inputs.
    OrtValues run(const Graph& graph, std::span<const Tensor> inputs);

    /// The device of each unfolded node that the runtime lists by name. A node that a basic fusion absorbed is missing.
    std::map<NodeId, Device> getAssignedDevices(const Graph& graph) const;

    /// Returns the runs so far, each with the ops of all sessions.
    std::vector<OrtRun> endProfiling();

private:
    std::list<ModelSession> m_sessions; // In execution order.
};

/// Wraps `tensors`, which must outlive the result, as the values `valueIds` of `graph`.
OrtValues viewAsOrtValues(const Graph& graph, std::span<const ValueId> valueIds, std::span<const Tensor> tensors);

} // namespace placelens::ort
