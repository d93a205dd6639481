#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/pool_axes.h"

#include <cmath>
#include <limits>

// MaxPool with the Indices output. The first NaN in a window is the maximum, as in NumPy's argmax.

namespace placelens::cpu {
namespace {

class IndexedPool
{
public:
    IndexedPool(const Graph& graph, const Node& node)
        : m_axes(computePoolAxes(graph, node))
        , m_planeCount(graph.getShape(node.getInput(0))[0] * graph.getShape(node.getInput(0))[1])
        , m_isColumnMajor(node.attributes.getInt("storage_order", 0) != 0)
    {}

    void operator()(const Frame& frame) const
    {
        const PoolAxis& z = m_axes[0];
        const PoolAxis& y = m_axes[1];
        const PoolAxis& x = m_axes[2];
        const std::int64_t pixelCount = std::ssize(z.spans) * std::ssize(y.spans) * std::ssize(x.spans);
        parallelFor(m_planeCount, 4 * pixelCount, [&](std::int64_t begin, std::int64_t end) {
            std::int64_t resultIndex = begin * pixelCount;
            for (std::int64_t plane = begin; plane < end; ++plane) {
                for (const PoolSpan& depthSpan : z.spans) {
                    for (const PoolSpan& heightSpan : y.spans) {
                        for (const PoolSpan& widthSpan : x.spans)
                            poolWindow(frame, plane * z.inputSize * y.inputSize * x.inputSize,
                                       {depthSpan, heightSpan, widthSpan}, resultIndex++);
                    }
                }
            }
        });
    }

private:
    static bool isNewMaximum(float value, float maxValue)
    {
        return value > maxValue || (std::isnan(value) && !std::isnan(maxValue));
    }

    void poolWindow(const Frame& frame, std::int64_t planeOffset, const std::array<PoolSpan, 3>& spans,
                    std::int64_t resultIndex) const
    {
        const auto& [z, y, x] = m_axes;
        const float* plane = frame.inputs[0].as<float>() + planeOffset;
        float maxValue = std::numeric_limits<float>::lowest();
        std::int64_t maxIndex = -1;
        for (std::int64_t i = 0; i < spans[0].tapCount; ++i) {
            for (std::int64_t j = 0; j < spans[1].tapCount; ++j) {
                const std::int64_t row =
                    (spans[0].firstIndex + i * z.dilation) * y.inputSize + spans[1].firstIndex + j * y.dilation;
                for (std::int64_t k = 0; k < spans[2].tapCount; ++k) {
                    const std::int64_t index = row * x.inputSize + spans[2].firstIndex + k * x.dilation;
                    maxIndex = maxIndex < 0 || isNewMaximum(plane[index], maxValue) ? index : maxIndex;
                    maxValue = plane[maxIndex];
                }
            }
        }
        frame.outputs[0].as<float>()[resultIndex] = maxValue;
        if (m_isColumnMajor && maxIndex >= 0)
            maxIndex = (maxIndex % x.inputSize * y.inputSize + maxIndex / x.inputSize % y.inputSize) * z.inputSize +
                       maxIndex / x.inputSize / y.inputSize;
        frame.outputs[1].as<std::int64_t>()[resultIndex] = maxIndex < 0 ? maxIndex : planeOffset + maxIndex;
    }

    std::array<PoolAxis, 3> m_axes;
    std::int64_t m_planeCount;
    bool m_isColumnMajor;
};

bool supportsIndexedPool(const Graph& graph, const Node& node)
{
    return isFloat32Pool(graph, node) && node.getOutput(1) != kNoValue;
}

Kernel makeIndexedPool(const KernelContext& context, const Node& node)
{
    return {
        "cpu:pool", {{node.getInput(0)}}, {{node.getOutput(0)}, {node.getOutput(1)}}, IndexedPool(context.graph, node)};
}

} // namespace

extern const CpuOp kIndexedPool{supportsIndexedPool, makeIndexedPool};

} // namespace placelens::cpu
