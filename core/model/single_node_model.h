#pragma once

#include "core/model/graph.h"

#include <string>
#include <vector>

namespace placelens {

/// A standalone model that contains one node, for a runtime that accepts only complete models.
struct SingleNodeModel
{
    std::string bytes;
    std::vector<ValueId> inputs;  // In the order of the model's inputs.
    std::vector<ValueId> outputs; // In the order of the model's outputs. Untyped: the runtime infers the types.
};

using NodeRewrite = void (*)(const Graph&, const Node&, onnx::NodeProto& nodeProto, onnx::GraphProto& graphProto);

inline constexpr std::int64_t kDisableEmbedding = -1;

/// Embeds constants of up to `maxEmbeddedBytes` as initializers. All other operands of `node` become inputs. `rewrite`,
/// if set, may modify the node's proto and add nodes to the model's graph.
SingleNodeModel makeSingleNodeModel(const Graph& graph, const Node& node, std::int64_t maxEmbeddedBytes,
                                    NodeRewrite rewrite = nullptr);

} // namespace placelens
