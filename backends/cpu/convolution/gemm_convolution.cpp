#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/thread_scratch.h"

#include <algorithm>
#include <optional>

namespace placelens::cpu {
namespace {

/// Channels-first im2col. Each work item gathers the patches for one panel of output pixels, in one group of one image.
class Im2colKernel
{
public:
    Im2colKernel(const Graph& graph, const Node& node)
        : m_window(getSlidingWindow(graph, node).value())
        , m_groupCount(node.attributes.getInt("group", 1))
        , m_channelsPerGroup(graph.getShape(node.getInput(1))[1])
        , m_dims{graph.getShape(node.getInput(0))[0] * m_groupCount, graph.getShape(node.getInput(1))[0] / m_groupCount,
                 m_channelsPerGroup * getElementCount(m_window.kernelShape), getElementCount(m_window.outputShape)}
        , m_floatsPerPanel(getPackedSize(m_dims.depth, std::min(m_dims.columnCount, getPanelWidth())))
    {}

    std::size_t getScratchBytes() const { return computeThreadScratchBytes(m_floatsPerPanel); }

    void operator()(const Frame& frame) const
    {
        const std::int64_t panelCount = ceilDivide(m_dims.columnCount, getPanelWidth());
        parallelFor(m_dims.batchSize * panelCount, m_dims.depth, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t workItem = begin; workItem < end; ++workItem)
                convolvePanel(frame, workItem / panelCount, workItem % panelCount * getPanelWidth());
        });
    }

private:
    /// Returns the input offset, within one channel, that `tap` reads for the output `pixel`. Empty for a padding tap.
    std::optional<std::int64_t> findInputOffset(std::int64_t pixel, std::int64_t tap) const
    {
        std::int64_t offset = 0;
        std::int64_t stride = 1;
        for (std::size_t axis = m_window.inputShape.size(); axis-- > 0;) {
            const std::int64_t index = pixel % m_window.outputShape[axis] * m_window.strides[axis] +
                                       tap % m_window.kernelShape[axis] * m_window.dilations[axis] -
                                       m_window.padsBegin[axis];
            if (index < 0 || index >= m_window.inputShape[axis])
                return std::nullopt;
            offset += index * stride;
            stride *= m_window.inputShape[axis];
            pixel /= m_window.outputShape[axis];
            tap /= m_window.kernelShape[axis];
        }
        return offset;
    }

    void gatherPatches(SourceMatrix inputChannels, std::int64_t firstPixel, std::int64_t columnCount,
                       TargetMatrix panel) const
    {
        const std::int64_t tapCount = m_dims.depth / m_channelsPerGroup;
        std::fill_n(panel.data, m_dims.depth * panel.rowStride, 0.0F);
        for (std::int64_t tap = 0; tap < tapCount; ++tap) {
            for (std::int64_t column = 0; column < columnCount; ++column) {
                const auto offset = findInputOffset(firstPixel + column, tap);
                for (std::int64_t channel = 0; offset && channel < m_channelsPerGroup; ++channel)
                    panel.getRow(channel * tapCount + tap)[column] = inputChannels.getRow(channel)[*offset];
            }
        }
    }

    void convolvePanel(const Frame& frame, std::int64_t matrixIndex, std::int64_t firstPixel) const
    {
        const std::int64_t columnCount = std::min(getPanelWidth(), m_dims.columnCount - firstPixel);
        const TargetMatrix panel{getThreadScratch(frame.scratch, m_floatsPerPanel), getPackedSize(1, columnCount)};
        const SourceMatrix input{frame.inputs[0].as<float>(), getElementCount(m_window.inputShape)};
        gatherPatches(input.getSubmatrix(matrixIndex * m_channelsPerGroup, 0), firstPixel, columnCount, panel);

        const std::int64_t firstFilter = matrixIndex % m_groupCount * m_dims.rowCount;
        const bool hasBias = frame.inputs.size() > 2;
        const BoundPostOp biasPostOp{{Pointwise::Add},
                                     {hasBias ? frame.inputs[2].as<float>() + firstFilter : nullptr, 1, 0}};
        multiplyStrip({.left = {frame.inputs[1].as<float>() + firstFilter * m_dims.depth, m_dims.depth},
                       .result = {frame.outputs[0].as<float>() + matrixIndex * m_dims.rowCount * m_dims.columnCount,
                                  m_dims.columnCount},
                       .depth = m_dims.depth,
                       .postOps = {&biasPostOp, hasBias ? 1U : 0U}},
                      {0, firstPixel, {m_dims.rowCount, columnCount}}, panel.data);
    }

    Window m_window;
    std::int64_t m_groupCount;
    std::int64_t m_channelsPerGroup;
    MatMulDims m_dims; // One GEMM for each group of each image.
    std::int64_t m_floatsPerPanel;
};

} // namespace

Kernel makeIm2colConvolution(const Graph& graph, const Node& node)
{
    const Im2colKernel im2colKernel(graph, node);
    Kernel kernel{"cpu:im2col",
                  {{node.getInput(0)}, {node.getInput(1)}},
                  {{node.getOutput(0)}},
                  im2colKernel,
                  im2colKernel.getScratchBytes()};
    if (node.getInput(2) != kNoValue)
        kernel.inputs.push_back({node.getInput(2)});
    return kernel;
}

Kernel makeGemmConvolution(const KernelContext& context, const Convolution& conv)
{
    const MatMulDims dims{1, conv.batchSize * getElementCount(conv.window.inputShape), conv.channelCount,
                          conv.filterCount};
    Kernel kernel = makeChannelsLastKernel("cpu:gemm", conv);
    kernel.run = [dims, bias = conv.weights->bias,
                  packedWeights =
                      packConstant({conv.weights->filters.data(), 1, dims.depth}, {dims.depth, dims.columnCount}),
                  epilogue = GemmEpilogue(context, conv.epilogue.postOps, dims.columnCount, {.channelsLast = true},
                                          kernel)](const Frame& frame) mutable {
        Gemm baseGemm{
            .result = {frame.outputs[0].as<float>(), dims.columnCount}, .depth = dims.depth, .bias = bias.data()};
        epilogue.bind(frame, baseGemm);
        forEachStrip(dims, [&](std::int64_t /*batchIndex*/, const Strip& strip) {
            Gemm gemm = baseGemm;
            gemm.left = {frame.inputs[0].as<float>() + strip.firstRow * dims.depth, dims.depth};
            multiplyStrip(gemm, strip, packedWeights.get() + dims.depth * strip.firstColumn);
        });
    };
    return kernel;
}

} // namespace placelens::cpu
