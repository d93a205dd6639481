#include "backends/runtime/run_inputs.h"

#include "backends/runtime/memory.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/limits.h"
#include "core/model/model.h"

#include <algorithm>

namespace placelens {
namespace {

/// Throws Error if a missing weight determines a shape, such as the scales of a Resize.
void rejectRandomShapeOperands(const Graph& graph)
{
    const auto isStatic = [&](ValueId value) { return graph.getType(value).isStatic(); };
    for (const Node& node : graph.nodes) {
        if (node.hasSubgraph() || graph.isStatic(node) || !std::ranges::all_of(node.getOperands(), isStatic))
            continue;
        for (const ValueId input : node.getOperands()) {
            if (graph.values[input].isMissing && graph.getType(input).getByteSize() <= kMaxShapeOperandBytes)
                throw Error("The missing weight '{}' determines a shape, so it cannot be generated. Put the model's "
                            "weights file beside it.",
                            escapeUnprintable(graph.values[input].name));
        }
    }
}

} // namespace

RunInputs loadInputs(const Graph& graph, const RunOptions& options)
{
    const bool hasRandomWeights =
        graph.model->getMissingWeightsPolicy() == MissingWeightsPolicy::Randomize && graph.model->hasMissingWeights();
    if (hasRandomWeights && options.verify)
        throw Error("Results from random weights cannot be verified. Run without verifying (`--verify`).");
    if (hasRandomWeights)
        rejectRandomShapeOperands(graph);
    requireMemory(getByteSize(graph, graph.inputs), "its inputs");
    RunInputs inputs = options.inputPath.empty() ? generateInputs(graph) : readInputs(graph, options.inputPath);
    if (hasRandomWeights)
        inputs.assumptions.emplace_back(
            "The run had random weights in place of the missing ones. Its times are valid unless "
            "they are data-dependent, and its outputs are not meaningful.");
    return inputs;
}

} // namespace placelens
