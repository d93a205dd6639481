#pragma once

#include "core/model/graph.h"

namespace placelens {

/// Whether the ONNX op `opType` generates random numbers, such as the noise in a speech model.
bool isRandomOp(std::string_view opType);

/// Whether `node` is a random op or has one in its subgraphs.
bool containsRandomOp(const onnx::NodeProto& node);

/// If `node` is an unseeded random op, derives a seed from its output name, so that runs are reproducible.
void seedRandomOp(onnx::NodeProto& node);

} // namespace placelens
