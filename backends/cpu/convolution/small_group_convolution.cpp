#include "backends/cpu/convolution/convolution.h"
#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/taps.h"
#include "backends/runtime/memory.h"

#include <algorithm>

namespace placelens::cpu {
namespace {

/// One spatial axis of a window. The default values describe the height axis of a 1-D window.
struct WindowAxis
{
    std::int64_t inputSize = 1;
    std::int64_t outputSize = 1;
    std::int64_t tapCount = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t padding = 0;

    WindowAxis() = default;
    WindowAxis(const Window& window, std::size_t axis)
        : inputSize(window.inputShape[axis])
        , outputSize(window.outputShape[axis])
        , tapCount(window.kernelShape[axis])
        , stride(window.strides[axis])
        , dilation(window.dilations[axis])
        , padding(window.padsBegin[axis])
    {}

    /// The taps of one output index that are inside the input bounds.
    struct TapRange
    {
        std::int64_t firstTap = 0;
        std::int64_t tapCount = 0;
        std::int64_t firstInputIndex = 0;
    };

    TapRange computeTapRange(std::int64_t outputIndex) const
    {
        const std::int64_t windowStart = outputIndex * stride - padding;
        const std::int64_t firstTap = windowStart < 0 ? ceilDivide(-windowStart, dilation) : 0;
        const std::int64_t endTap = windowStart + (tapCount - 1) * dilation < inputSize
                                        ? tapCount
                                        : ceilDivide(inputSize - windowStart, dilation);
        return firstTap < endTap ? TapRange{firstTap, endTap - firstTap, windowStart + firstTap * dilation}
                                 : TapRange();
    }

    /// Returns the first output index whose window extends past the end of the input.
    std::int64_t computeInteriorEnd() const
    {
        return ceilDivide(inputSize + padding - (tapCount - 1) * dilation, stride);
    }
};

class SmallGroupKernel
{
public:
    SmallGroupKernel(const KernelContext& context, const Convolution& conv, Kernel& kernel)
        : m_heightAxis(conv.window.kernelShape.size() == 2 ? WindowAxis(conv.window, 0) : WindowAxis())
        , m_widthAxis(conv.window, conv.window.kernelShape.size() - 1)
        , m_pixelCount(conv.batchSize * m_heightAxis.outputSize * m_widthAxis.outputSize)
        , m_channelCount(conv.channelCount)
        , m_weights(packWeights(conv))
        , m_filters{.weights = m_weights.get() + conv.filterCount,
                    .bias = m_weights.get(),
                    .filterCount = conv.filterCount,
                    .channelsPerGroup = conv.channelCount / conv.groupCount,
                    .isDepthwise = conv.filterCount == conv.groupCount,
                    .weightRowStride = m_widthAxis.tapCount * conv.channelCount / conv.groupCount * conv.filterCount,
                    .tapRowStride = m_heightAxis.dilation * m_widthAxis.inputSize * m_channelCount,
                    .tapColumnStride = m_widthAxis.dilation * m_channelCount,
                    .pixelStride = m_widthAxis.stride * m_channelCount}
        , m_epilogue(context, conv.epilogue.postOps, conv.filterCount, {.channelsLast = true}, kernel)
    {}

    void operator()(const Frame& frame)
    {
        const auto postOps = m_epilogue.bind(frame);
        const std::int64_t macsPerPixel = m_heightAxis.tapCount * m_filters.weightRowStride;
        parallelFor(m_pixelCount, macsPerPixel / 4, [&](std::int64_t begin, std::int64_t end) {
            for (; begin < end; begin += kPixelsPerChunk)
                convolveChunk(frame, postOps, begin, std::min(end, begin + kPixelsPerChunk));
        });
    }

private:
    // Chunk size at which the inputs, weights and results fit in the L1 cache.
    static constexpr std::int64_t kPixelsPerChunk = 56;
    static constexpr std::int64_t kFiltersPerChunk = 96;

    /// Returns one buffer that holds the bias followed by the weights.
    static std::shared_ptr<const float> packWeights(const Convolution& conv)
    {
        const auto& [filters, bias] = conv.weights.value();
        const auto packedWeights =
            std::static_pointer_cast<float>(allocateWeights((bias.size() + filters.size()) * sizeof(float)));
        const std::int64_t tapCount = getElementCount(conv.window.kernelShape);
        const std::int64_t depth = conv.channelCount / conv.groupCount;
        const TargetMatrix weightsByTap{std::ranges::copy(bias, packedWeights.get()).out, depth * conv.filterCount};
        for (std::int64_t channel = 0; channel < depth; ++channel)
            copyMatrix({filters.data() + channel * tapCount, 1, depth * tapCount},
                       weightsByTap.getSubmatrix(0, channel * conv.filterCount), {tapCount, conv.filterCount});
        return packedWeights;
    }

    /// Writes the runs for the output pixels [begin, end) to `runs`, and returns the end pointer.
    TapRun* computeTapRuns(std::int64_t begin, std::int64_t end, TapRun* runs) const
    {
        const std::int64_t interiorEnd = m_widthAxis.computeInteriorEnd();
        for (std::int64_t outputRow = begin / m_widthAxis.outputSize; outputRow * m_widthAxis.outputSize < end;
             ++outputRow) {
            const WindowAxis::TapRange rowTaps = m_heightAxis.computeTapRange(outputRow % m_heightAxis.outputSize);
            const std::int64_t inputRowOffset =
                (outputRow / m_heightAxis.outputSize * m_heightAxis.inputSize + rowTaps.firstInputIndex) *
                m_widthAxis.inputSize;
            const std::int64_t endColumn = std::min(end - outputRow * m_widthAxis.outputSize, m_widthAxis.outputSize);
            for (std::int64_t column = std::max<std::int64_t>(begin - outputRow * m_widthAxis.outputSize, 0);
                 column < endColumn;) {
                const WindowAxis::TapRange columnTaps = m_widthAxis.computeTapRange(column);
                const std::int64_t pixelCount =
                    columnTaps.tapCount == m_widthAxis.tapCount ? std::min(endColumn, interiorEnd) - column : 1;
                *runs++ = {.pixelCount = pixelCount,
                           .tapExtent = {rowTaps.tapCount, columnTaps.tapCount},
                           .firstInputOffset = (inputRowOffset + columnTaps.firstInputIndex) * m_channelCount,
                           .firstWeightOffset = (rowTaps.firstTap * m_widthAxis.tapCount + columnTaps.firstTap) *
                                                m_filters.channelsPerGroup * m_filters.filterCount};
                column += pixelCount;
            }
        }
        return runs;
    }

    void convolveChunk(const Frame& frame, std::span<const BoundPostOp> postOps, std::int64_t begin,
                       std::int64_t end) const
    {
        std::array<TapRun, kPixelsPerChunk> runStorage;
        const std::span runs(runStorage.data(), computeTapRuns(begin, end, runStorage.data()));
        const TargetMatrix result{frame.outputs[0].as<float>(), m_filters.filterCount};
        for (std::int64_t firstFilter = 0; firstFilter < m_filters.filterCount;) {
            // The last chunk includes the leftover filters, which might not fill a vector.
            const std::int64_t endFilter = m_filters.filterCount - firstFilter < kFiltersPerChunk * 3 / 2
                                               ? m_filters.filterCount
                                               : firstFilter + kFiltersPerChunk;
            convolveRuns(m_filters, runs, frame.inputs[0].as<float>(), result.getRow(begin), firstFilter, endFilter);
            applyPostOps(postOps, result, {begin, firstFilter, {end - begin, endFilter - firstFilter}});
            firstFilter = endFilter;
        }
    }

    WindowAxis m_heightAxis;
    WindowAxis m_widthAxis;
    std::int64_t m_pixelCount;
    std::int64_t m_channelCount;
    std::shared_ptr<const float> m_weights;
    TapFilters m_filters;
    GemmEpilogue m_epilogue;
};

} // namespace

bool isSmallGroupConvolution(const Convolution& conv)
{
    const bool isDepthwise = conv.channelCount == conv.groupCount && conv.filterCount == conv.groupCount;
    return conv.window.kernelShape.size() <= 2 && conv.groupCount > 1 &&
           (isDepthwise ? conv.filterCount >= getLaneCount() : conv.filterCount / conv.groupCount == getLaneCount());
}

Kernel makeSmallGroupConvolution(const KernelContext& context, const Convolution& conv)
{
    Kernel kernel = makeChannelsLastKernel("cpu:narrow_convolution", conv);
    kernel.run = SmallGroupKernel(context, conv, kernel);
    return kernel;
}

} // namespace placelens::cpu
