#include "backends/onnxruntime/placement/layer_annotations.h"

#include "backends/runtime/gpu_device.h"
#include "core/base/text.h"
#include "core/transform/addressable_names.h"
#include "core/transform/model_editor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace placelens::ort {
namespace {

std::string formatLayerLabel(Device device)
{
    return "pl_" + toString(device);
}

/// ONNX Runtime runs some nodes that PlaceLens folds, because it does not bind the dimensions. Unannotated, they would
/// go to the accelerator and cause transfers that the plan lacks.
std::vector<Device> placeFoldedNodes(const Graph& graph, std::span<const Device> plannedDevices)
{
    std::vector<Device> devices(std::from_range, plannedDevices);
    std::vector<Device> consumerDevices(graph.values.size());
    for (const NodeId id : graph.topologicalOrder | std::views::reverse) {
        const Node& node = graph.nodes[id];
        const std::vector<ValueId> operands = node.getOperands();
        const auto activation = std::ranges::find_if(operands, [&](ValueId value) { return !graph.isConstant(value); });
        if (node.folded && activation != operands.end()) {
            // A Shape or a Size runs where its operand is.
            devices[id] = graph.values[*activation]
                              .producer.transform([&](NodeId producer) { return devices[producer]; })
                              .value_or(Device::Cpu);
        } else if (node.folded) {
            const ValueId output = node.getOutput(0);
            const bool isShapeArithmetic = output == kNoValue || graph.getType(output).dtype == DataType::Int64;
            devices[id] = isShapeArithmetic ? Device::Cpu : consumerDevices[output];
        }
        for (const ValueId operand : operands)
            consumerDevices[operand] = devices[id] == Device::Cpu ? consumerDevices[operand] : devices[id];
    }
    return devices;
}

/// Writes each op's device to the node metadata that ONNX Runtime's layer assignment reads.
class LayerAnnotationTransform : public ModelTransform
{
public:
    /// `devices` is indexed by the NodeId of the model to transform.
    explicit LayerAnnotationTransform(std::vector<Device> devices)
        : m_devices(std::move(devices))
    {}

    std::string getName() const override { return "layer-annotations"; }

    TransformResult apply(const std::shared_ptr<const Model>& model) const override
    {
        constexpr std::string_view kAnnotationKey = "layer_ann";
        ModelEditor editor(*model);
        for (NodeId node = 0; node < m_devices.size(); ++node) {
            auto& entries = *editor.getMutableNode(node).mutable_metadata_props();
            const auto it = std::ranges::find(entries, kAnnotationKey, &onnx::StringStringEntryProto::key);
            onnx::StringStringEntryProto& entry = it == entries.end() ? *entries.Add() : *it;
            entry.set_key(std::string(kAnnotationKey));
            entry.set_value(formatLayerLabel(m_devices[node]));
        }
        return std::move(editor).buildResult();
    }

private:
    std::vector<Device> m_devices;
};

} // namespace

std::shared_ptr<const Model> annotateModel(const Graph& graph, std::span<const Device> devices)
{
    const LayerAnnotationTransform annotationTransform(devices.empty() ? std::vector<Device>()
                                                                       : placeFoldedNodes(graph, devices));
    const AddressableNamesTransform namingTransform; // ONNX Runtime rejects duplicate node names.
    return applyTransforms(graph.model, std::to_array<const ModelTransform*>({&annotationTransform, &namingTransform}))
        .model;
}

bool supportsLayerAnnotations(std::string_view version)
{
    std::vector<int> numbers;
    for (const std::string_view part : splitAndTrim(version, '.'))
        numbers.push_back(parseNumber<int>(part).value_or(0));
    return numbers >= std::vector{1, 25};
}

std::string formatLayerAssignment(std::string_view providerName)
{
    // A device type would not do: "cpu" matches every provider whose hardware is a CPU.
    return fmt::format("{}(={}); CPUExecutionProvider(={})", providerName, formatLayerLabel(kGpu),
                       formatLayerLabel(Device::Cpu));
}

} // namespace placelens::ort
