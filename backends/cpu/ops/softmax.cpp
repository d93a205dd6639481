#include "backends/cpu/simd/softmax.h"
#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "core/model/op_geometry.h"

#include <algorithm>

namespace placelens::cpu {
namespace {

bool supportsSoftmax(const Graph& graph, const Node& node)
{
    return isAllFloat32(graph, node) && getSoftmaxAxis(graph, node) < graph.getType(node.getInput(0)).getRank();
}

Kernel makeSoftmax(const KernelContext& context, const Node& node)
{
    const Shape shape = getSoftmaxShape(context.graph, node);
    const auto runKernel = [outerSize = shape[0], axisSize = shape[1], innerSize = shape[2],
                            isLog = node.isOp("LogSoftmax")](const Frame& frame) {
        const float* input = frame.inputs[0].as<float>();
        auto* result = frame.outputs[0].as<float>();
        parallelFor(outerSize * innerSize, 4 * axisSize, [&](std::int64_t begin, std::int64_t end) {
            if (innerSize == 1) {
                computeRowSoftmax({input + begin * axisSize, axisSize}, {result + begin * axisSize, axisSize},
                                  {end - begin, axisSize}, isLog);
                return;
            }
            while (begin < end) {
                const std::int64_t columnCount = std::min(end - begin, innerSize - begin % innerSize);
                const std::int64_t offset = begin / innerSize * axisSize * innerSize + begin % innerSize;
                computeColumnSoftmax({input + offset, innerSize}, {result + offset, innerSize}, {axisSize, columnCount},
                                     isLog);
                begin += columnCount;
            }
        });
    };
    return {"cpu:softmax", {{node.getInput(0)}}, {{node.getOutput(0)}}, runKernel};
}

} // namespace

extern const CpuOp kSoftmax{supportsSoftmax, makeSoftmax};

} // namespace placelens::cpu
