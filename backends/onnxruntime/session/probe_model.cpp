#include "backends/onnxruntime/session/probe_model.h"

#include "core/model/proto_conversion.h"

namespace placelens::ort {

SerializedModel makeProbeModel(const TensorType& type, int opCount)
{
    onnx::ModelProto model;
    model.set_ir_version(8);
    model.add_opset_import()->set_version(17);
    onnx::GraphProto& graph = *model.mutable_graph();
    graph.set_name("probe");
    for (int index = 0; index < opCount; ++index) {
        onnx::NodeProto& node = *graph.add_node();
        node.set_op_type(kProbeOpType);
        node.add_input(std::to_string(index));
        node.add_output(std::to_string(index + 1));
    }
    for (const auto& [valueInfo, index] : {std::pair(graph.add_input(), 0), std::pair(graph.add_output(), opCount)}) {
        valueInfo->set_name(std::to_string(index));
        *valueInfo->mutable_type() = toProto(type);
    }
    return {model.SerializeAsString()};
}

void requireWorkingProviders(const SessionContext& context)
try {
    const ModelSession session(context, makeProbeModel({DataType::Float32, Shape{1, 16}}, 1), {.usesProviders = true});
} catch (const Ort::Exception& error) {
    throw Error("cannot start {}: {}", context.providers.formatNames(), describeOrtError(error));
}

} // namespace placelens::ort
