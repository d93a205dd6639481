#pragma once

#include "core/model/graph.h"

#include <onnx/onnx_pb.h>

#include <span>

namespace placelens::ort {

struct Submodel
{
    onnx::ModelProto proto; // Its large tensors refer to the files of the graph's model.
    std::vector<ValueId> inputs;
};

/// Extracts parts of a graph as standalone models, at the graph's dimensions.
class SubmodelExtractor
{
public:
    /// `graph` must outlive this object.
    explicit SubmodelExtractor(const Graph& graph);

    const Graph& getGraph() const { return m_graph; }

    /// `nodes` must be unfolded and in topological order. Tensors keep their names, and nodes get unique names.
    Submodel extractModel(std::span<const NodeId> nodes, std::span<const ValueId> outputs) const;

    /// Returns a string that is equal for models that differ only in their names and in the values of their weights,
    /// such as the same op in two layers.
    std::string describeStructure(std::span<const NodeId> nodes, std::span<const ValueId> outputs) const;

private:
    /// Returns `nodes`, preceded by the folded nodes that dequantize their weights. A runtime fuses those into an
    /// integer kernel, so their results cannot replace them.
    std::vector<NodeId> addWeightDequantizers(std::span<const NodeId> nodes) const;

    const Graph& m_graph;
    std::vector<std::string> m_nodeNames;
};

} // namespace placelens::ort
