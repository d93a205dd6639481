#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/pool_axes.h"

#include <algorithm>

// Channels-last MaxPool and AveragePool. oneDNN's max pooling drops NaN and -inf, and its average pooling accumulates
// rounding error in large windows.

namespace placelens::cpu {
namespace {

class PoolKernel
{
public:
    PoolKernel(const Graph& graph, const Node& node)
        : m_axes(computePoolAxes(graph, node))
        , m_layout{.channelCount = graph.getShape(node.getInput(0))[1],
                   .tapCount = getElementCount(getSlidingWindow(graph, node).value().kernelShape),
                   .isAverage = node.isOp("AveragePool")}
        , m_resultPixelCount(graph.getType(node.getOutput(0)).getElementCount() / m_layout.channelCount)
        , m_imageStride(m_layout.channelCount)
    {
        for (std::size_t axis = m_axes.size(); axis-- > 0;) {
            m_layout.pixelStrides.at(axis) = m_imageStride;
            m_layout.tapStrides.at(axis) = m_imageStride * m_axes.at(axis).dilation;
            m_imageStride *= m_axes.at(axis).inputSize;
        }
    }

    void operator()(const Frame& frame) const
    {
        const std::span<const PoolSpan> depthSpans = m_axes[0].spans;
        const std::span<const PoolSpan> heightSpans = m_axes[1].spans;
        const std::span<const PoolSpan> widthSpans = m_axes[2].spans;
        parallelFor(
            m_resultPixelCount, m_layout.channelCount * m_layout.tapCount, [&](std::int64_t begin, std::int64_t end) {
                while (begin < end) {
                    const std::int64_t column = begin % std::ssize(widthSpans);
                    const std::int64_t row = begin / std::ssize(widthSpans);
                    const std::int64_t depthIndex = row / std::ssize(heightSpans);
                    const std::int64_t pixelCount = std::min(end - begin, std::ssize(widthSpans) - column);
                    poolPixels(m_layout,
                               frame.inputs[0].as<float>() + depthIndex / std::ssize(depthSpans) * m_imageStride,
                               depthSpans[depthIndex % std::ssize(depthSpans)],
                               heightSpans[row % std::ssize(heightSpans)], widthSpans.subspan(column, pixelCount),
                               frame.outputs[0].as<float>() + begin * m_layout.channelCount);
                    begin += pixelCount;
                }
            });
    }

private:
    std::array<PoolAxis, 3> m_axes;
    PoolLayout m_layout;
    std::int64_t m_resultPixelCount;
    std::int64_t m_imageStride;
};

bool supportsPool(const Graph& graph, const Node& node)
{
    return isFloat32Pool(graph, node) && node.getOutput(1) == kNoValue;
}

Kernel makePool(const KernelContext& context, const Node& node)
{
    const HostFormat format{.channelsLast = true};
    return {"cpu:pool",
            {{.value = node.getInput(0), .format = format}},
            {{.value = node.getOutput(0), .format = format}},
            PoolKernel(context.graph, node)};
}

} // namespace

extern const CpuOp kPool{supportsPool, makePool};

} // namespace placelens::cpu
