#pragma once

#include "backends/onnxruntime/session/model_session.h"
#include "core/model/graph.h"

namespace placelens::ort {

/// Supplies operands with which an op does the same work alone as in its model.
class OperandSource
{
public:
    /// `context` and `graph` must outlive this object.
    OperandSource(const SessionContext& context, const Graph& graph)
        : m_context(context)
        , m_graph(graph)
    {}

    /// An integer or boolean operand may be an index, a length, a condition or a trip count, so it comes from a run of
    /// the model on generated inputs. Other operands are synthetic.
    Tensor getOperand(ValueId value);

private:
    std::map<ValueId, Tensor> captureControlValues() const;

    const SessionContext& m_context;
    const Graph& m_graph;
    std::optional<std::map<ValueId, Tensor>> m_capturedValues; // Set on first use.
};

} // namespace placelens::ort
