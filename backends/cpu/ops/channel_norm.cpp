#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/moments.h"

#include <algorithm>
#include <cmath>

namespace placelens::cpu {
namespace {

bool hasChannelParameters(const Graph& graph, const Node& node)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const auto isPerChannel = [&](ValueId value) {
        return value != kNoValue && graph.getShape(value) == Shape{shape[1]};
    };
    return isAllFloat32(graph, node) && shape.size() >= 2 &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), isPerChannel);
}

bool isTraining(const Node& node)
{
    return node.attributes.getInt("training_mode", 0) != 0;
}

std::int64_t getGroupCount(const Graph& graph, const Node& node)
{
    return node.attributes.getInt("num_groups", graph.getShape(node.getInput(0))[1]);
}

/// Normalizes with statistics computed from the input: per group and image, or in training mode per channel over the
/// batch. oneDNN's kernels for these ops accumulate rounding error.
class StatisticsNormKernel
{
public:
    StatisticsNormKernel(const Graph& graph, const Node& node, bool isChannelsLast)
        : m_batchSize(graph.getShape(node.getInput(0))[0])
        , m_channelCount(graph.getShape(node.getInput(0))[1])
        , m_pixelCount(getElementCount(std::span(graph.getShape(node.getInput(0))).subspan(2)))
        , m_groupSize(m_channelCount / getGroupCount(graph, node))
        , m_epsilon(node.attributes.getFloat("epsilon", 1e-5F))
        , m_momentum(node.attributes.getFloat("momentum", 0.9F))
        , m_isChannelsLast(isChannelsLast || m_pixelCount == 1)
        , m_isTraining(isTraining(node))
    {}

    std::size_t getScratchBytes() const
    {
        return static_cast<std::size_t>(getPlaneCount()) * (sizeof(Moments) + 3 * sizeof(float));
    }

    void operator()(const Frame& frame) const
    {
        auto* moments = frame.scratch.as<Moments>();
        computePlaneMoments(frame.inputs[0].as<float>(), moments);
        if (m_isTraining) {
            for (std::int64_t channel = 0; channel < m_channelCount; ++channel)
                mergeMoments(moments + channel, m_batchSize, m_channelCount);
            updateRunningStatistics(frame, moments);
        } else {
            for (std::int64_t plane = 0; plane < getPlaneCount(); plane += m_groupSize)
                mergeMoments(moments + plane, m_groupSize, 1);
        }
        const TargetMatrix coefficients{frame.scratch.addOffset(getPlaneCount() * sizeof(Moments)).as<float>(),
                                        getPlaneCount()};
        computeCoefficients(frame, moments, coefficients);
        applyCoefficients(frame, {coefficients.data, coefficients.rowStride});
    }

private:
    /// A plane is one channel of one image.
    std::int64_t getPlaneCount() const { return m_batchSize * m_channelCount; }

    void computePlaneMoments(const float* input, Moments* moments) const
    {
        parallelFor(getPlaneCount(), m_pixelCount, [&](std::int64_t begin, std::int64_t end) {
            while (begin < end) {
                const std::int64_t channel = begin % m_channelCount;
                const std::int64_t planeCount = m_isChannelsLast ? std::min(end - begin, m_channelCount - channel) : 1;
                if (m_isChannelsLast)
                    computeColumnMoments({input + (begin - channel) * m_pixelCount + channel, m_channelCount},
                                         {m_pixelCount, planeCount}, moments + begin);
                else
                    moments[begin] = computeRowMoments(input + begin * m_pixelCount, m_pixelCount);
                begin += planeCount;
            }
        });
    }

    /// Replaces `planeCount` elements of `moments`, `stride` apart, with their merged moments.
    static void mergeMoments(Moments* moments, std::int64_t planeCount, std::int64_t stride)
    {
        for (std::int64_t i = 1; i < planeCount; ++i)
            moments[0].merge(moments[i * stride]);
        for (std::int64_t i = 1; i < planeCount; ++i)
            moments[i * stride] = moments[0];
    }

    void updateRunningStatistics(const Frame& frame, const Moments* moments) const
    {
        const auto computeMovingAverage = [&](float runningValue, double batchValue) {
            return static_cast<float>(runningValue * m_momentum + batchValue * (1 - m_momentum));
        };
        for (std::int64_t channel = 0; channel < m_channelCount; ++channel) {
            frame.outputs[1].as<float>()[channel] =
                computeMovingAverage(frame.inputs[3].as<float>()[channel], moments[channel].mean);
            frame.outputs[2].as<float>()[channel] =
                computeMovingAverage(frame.inputs[4].as<float>()[channel], moments[channel].getVariance());
        }
    }

    /// Writes each plane's mean, factor and bias to rows 0 to 2 of `coefficients`. The bias compensates for the
    /// rounding error of the mean.
    void computeCoefficients(const Frame& frame, const Moments* moments, TargetMatrix coefficients) const
    {
        for (std::int64_t plane = 0; plane < getPlaneCount(); ++plane) {
            const std::int64_t channel = plane % m_channelCount;
            const auto mean = static_cast<float>(moments[plane].mean);
            const double factor =
                frame.inputs[1].as<float>()[channel] / std::sqrt(moments[plane].getVariance() + m_epsilon);
            coefficients.getRow(0)[plane] = mean;
            coefficients.getRow(1)[plane] = static_cast<float>(factor);
            coefficients.getRow(2)[plane] =
                static_cast<float>(frame.inputs[2].as<float>()[channel] - (moments[plane].mean - mean) * factor);
        }
    }

    void applyCoefficients(const Frame& frame, SourceMatrix coefficients) const
    {
        const Extent imageExtent =
            m_isChannelsLast ? Extent{m_pixelCount, m_channelCount} : Extent{m_channelCount, m_pixelCount};
        const SourceMatrix input{frame.inputs[0].as<float>(), imageExtent.columnCount};
        const TargetMatrix result{frame.outputs[0].as<float>(), imageExtent.columnCount};
        parallelFor(m_batchSize * imageExtent.rowCount, imageExtent.columnCount,
                    [&](std::int64_t begin, std::int64_t end) {
                        const auto getCoefficientMatrix = [&](std::int64_t coefficientIndex) {
                            return m_isChannelsLast ? SourceMatrix{coefficients.getRow(coefficientIndex) +
                                                                       begin / imageExtent.rowCount * m_channelCount,
                                                                   0, 1}
                                                    : SourceMatrix{coefficients.getRow(coefficientIndex) + begin, 1, 0};
                        };
                        while (begin < end) {
                            const std::int64_t rowCount =
                                std::min(end - begin, imageExtent.rowCount - begin % imageExtent.rowCount);
                            applyChannelAffine(input.getSubmatrix(begin, 0), getCoefficientMatrix(0),
                                               getCoefficientMatrix(1), getCoefficientMatrix(2),
                                               result.getSubmatrix(begin, 0), {rowCount, imageExtent.columnCount});
                            begin += rowCount;
                        }
                    });
    }

    std::int64_t m_batchSize;
    std::int64_t m_channelCount;
    std::int64_t m_pixelCount;
    std::int64_t m_groupSize;
    double m_epsilon;
    double m_momentum;
    bool m_isChannelsLast;
    bool m_isTraining;
};

Kernel makeStatisticsNorm(const KernelContext& context, const Node& node)
{
    const Operand input = asFloat32(context, node.getInput(0));
    const StatisticsNormKernel normKernel(context.graph, node, input.format.channelsLast);
    Kernel kernel{"cpu:channel_norm",
                  {input},
                  {{.value = node.getOutput(0), .format = input.format}},
                  normKernel,
                  normKernel.getScratchBytes()};
    for (const ValueId parameter : std::span(node.inputs).subspan(1))
        kernel.inputs.push_back({parameter});
    for (const ValueId statisticOutput : std::span(node.outputs).subspan(1))
        kernel.outputs.push_back({statisticOutput});
    return kernel;
}

Kernel makeInferenceBatchNorm(const KernelContext& context, const Node& node)
{
    const Operand input = asFloat32(context, node.getInput(0));
    const Shape& shape = context.graph.getShape(input.value);
    const dnnl::memory::desc desc =
        makeDnnlFloatDesc({shape[0], shape[1], 1, getElementCount(std::span(shape).subspan(2))}, input.format);
    using enum dnnl::normalization_flags;
    DnnlPrimitive primitive(dnnl::batch_normalization_forward::primitive_desc(
        getDnnlEngine(), dnnl::prop_kind::forward_inference, desc, desc, node.attributes.getFloat("epsilon", 1e-5F),
        use_global_stats | use_scale | use_shift, makeDnnlAttributes()));

    std::vector<Operand> inputs{input};
    primitive.declareArgument(DNNL_ARG_SRC, desc);
    constexpr std::array kParameterArguments{DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE};
    for (std::size_t inputIndex = 1; inputIndex < node.inputs.size(); ++inputIndex) {
        inputs.push_back({node.getInput(inputIndex)});
        primitive.declareArgument(kParameterArguments.at(inputIndex - 1), makeDnnlFloatDesc({shape[1]}));
    }
    primitive.declareArgument(DNNL_ARG_DST, desc);
    return primitive.toKernel(inputs, {{.value = node.getOutput(0), .format = input.format}});
}

bool supportsChannelNorm(const Graph& graph, const Node& node)
{
    return hasChannelParameters(graph, node) && node.outputs.size() == 1 && !isTraining(node) &&
           getGroupCount(graph, node) > 0 && graph.getShape(node.getInput(0))[1] % getGroupCount(graph, node) == 0;
}

Kernel makeChannelNorm(const KernelContext& context, const Node& node)
{
    return node.isOp("BatchNormalization") ? makeInferenceBatchNorm(context, node) : makeStatisticsNorm(context, node);
}

bool supportsTrainingNorm(const Graph& graph, const Node& node)
{
    return hasChannelParameters(graph, node) && isTraining(node) && node.outputs.size() == 3 &&
           node.getOutput(1) != kNoValue && node.getOutput(2) != kNoValue;
}

} // namespace

extern const CpuOp kChannelNorm{supportsChannelNorm, makeChannelNorm};
extern const CpuOp kTrainingNorm{supportsTrainingNorm, makeStatisticsNorm};

} // namespace placelens::cpu
