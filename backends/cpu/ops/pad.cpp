#include "backends/cpu/resampling.h"
#include "core/fusion/fusion_set.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <array>

namespace placelens::cpu {
namespace {

bool supportsPad(const Graph& graph, const Node& node)
{
    constexpr std::array<std::string_view, 4> kModes{"constant", "edge", "reflect", "wrap"};
    return graph.getType(node.getInput(0)).dtype == DataType::Float32 && node.opset >= 2 &&
           std::ranges::contains(kModes, node.attributes.getString("mode", "constant")) &&
           hasConstantParameters(graph, node);
}

/// Maps `paddedIndex` to the source index in [0, axisSize) for `mode`.
std::int64_t computeSourceIndex(std::string_view mode, std::int64_t paddedIndex, std::int64_t axisSize)
{
    if (mode == "edge" || axisSize == 1)
        return std::clamp<std::int64_t>(paddedIndex, 0, axisSize - 1);
    const std::int64_t period = mode == "wrap" ? axisSize : 2 * (axisSize - 1);
    const std::int64_t phase = (paddedIndex % period + period) % period;
    return phase < axisSize ? phase : period - phase;
}

Kernel makePad(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const Shape& shape = graph.getShape(node.getInput(0));
    const Shape pads = node.getInput(1) == kNoValue ? node.attributes.getInts("pads")
                                                    : graph.getConstant(node.getInput(1)).toIntegers();
    const Shape axes = node.getInput(3) == kNoValue ? Shape() : graph.getConstant(node.getInput(3)).toIntegers();
    Shape padsBegin(shape.size());
    for (std::size_t i = 0; i < pads.size() / 2; ++i)
        padsBegin.at(axes.empty() ? i : normalizeAxis(axes.at(i), shape.size())) = pads[i];

    const std::string mode = node.attributes.getString("mode", "constant");
    const auto computeTaps = [&](std::size_t axis, std::int64_t resultIndex) -> std::vector<Tap> {
        // A negative pad crops the axis, and the other end is then padded from the cropped input.
        const std::int64_t cropBegin = std::max<std::int64_t>(-padsBegin[axis], 0);
        const std::int64_t axisSize =
            std::min(shape[axis], graph.getShape(node.getOutput(0))[axis] - padsBegin[axis]) - cropBegin;
        const std::int64_t sourceIndex = resultIndex - padsBegin[axis] - cropBegin;
        if (axisSize <= 0 || (mode == "constant" && (sourceIndex < 0 || sourceIndex >= axisSize)))
            return {};
        return {{cropBegin + computeSourceIndex(mode, sourceIndex, axisSize)}};
    };
    const double fillValue = graph.getScalar(node.getInput(2)).value_or(node.attributes.getFloat("value", 0));
    return makeResampling(context, node, computeTaps, static_cast<float>(fillValue));
}

} // namespace

extern const CpuOp kPad{supportsPad, makePad};

} // namespace placelens::cpu
