#pragma once

#include "core/model/graph.h"

#include <onnx/onnx_pb.h>

// Conversions between ONNX protos and PlaceLens types. Only core/model includes this header, since protobuf is slow to
// compile.

namespace placelens {

/// A dimension without a value becomes kUnknownDim. A non-tensor `type` gives DataType::Undefined.
TensorType fromProto(const onnx::TypeProto& type);
onnx::TypeProto toProto(const TensorType& type);
onnx::TypeProto makeTypeProto(const Value& value);
void setType(Value& value, const onnx::TypeProto& type);

TensorType getTensorType(const onnx::TensorProto& tensor);
/// Copies the data that is embedded in `tensor`.
Tensor fromProto(const onnx::TensorProto& tensor);
onnx::TensorProto toProto(const Tensor& tensor);

Attributes parseAttributes(const onnx::NodeProto& node);
void addAttributes(const Attributes& attributes, onnx::NodeProto& node);

/// Maps the alias "ai.onnx" to the empty default domain.
std::string canonicalizeDomain(const std::string& domain);

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Calls `visit` on each of `nodes`, and recursively on the nodes of their subgraphs.
void forEachNode(NodeProtos& nodes, const std::function<void(onnx::NodeProto&)>& visit);

/// Calls `visit` on each tensor in the node's attributes or in the graph, at any depth.
void forEachTensor(onnx::NodeProto& node, const std::function<void(onnx::TensorProto&)>& visit);
void forEachTensor(onnx::GraphProto& graph, const std::function<void(onnx::TensorProto&)>& visit);

/// Makes `tensor` an external data reference. An empty `location` denotes the model file.
void setExternalData(onnx::TensorProto& tensor, const std::string& location, std::size_t offset, std::size_t length);

/// Replaces the external data reference in `tensor` with the data.
void embedExternalData(const Model& model, onnx::TensorProto& tensor);

} // namespace placelens
