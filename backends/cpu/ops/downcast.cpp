#include "backends/cpu/formats.h"
#include "backends/cpu/kernel_factory.h"
#include "core/model/upcast.h"

namespace placelens::cpu {
namespace {

bool supportsDowncast(const Graph& graph, const Node& node)
{
    return isDowncast(graph, node) && graph.getType(node.getInput(0)).dtype == DataType::Float32;
}

Kernel makeDowncast(const KernelContext& context, const Node& node)
{
    Kernel kernel = makeReorder(context.graph, {.value = node.getOutput(0), .format = {.isUpcast = true}}, {});
    kernel.name = "cpu:cast";
    kernel.inputs = {{node.getInput(0)}};
    kernel.insertedOps.clear();
    return kernel;
}

} // namespace

extern const CpuOp kDowncast{supportsDowncast, makeDowncast};

} // namespace placelens::cpu
