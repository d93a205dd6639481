#pragma once

#include "core/cost/device.h"
#include "core/model/graph.h"

#include <span>

namespace placelens::ort {

inline constexpr auto kLayerAssignmentKey = "session.layer_assignment_settings";

/// Returns the graph's model with unique node names. Each node's metadata names its device in `devices`, which is
/// indexed by NodeId. If `devices` is empty, no node is annotated.
std::shared_ptr<const Model> annotateModel(const Graph& graph, std::span<const Device> devices);

/// Whether ONNX Runtime `version`, such as "1.24.1", reads the annotations. Earlier ones ignore them silently.
bool supportsLayerAnnotations(std::string_view version);

/// The value of kLayerAssignmentKey that assigns the annotated accelerator nodes to `providerName`.
std::string formatLayerAssignment(std::string_view providerName);

} // namespace placelens::ort
