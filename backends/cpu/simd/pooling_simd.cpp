#include "backends/cpu/simd/pooling.h"

#include "backends/cpu/simd/targets.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pooling_simd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {
namespace {

class MaxAccumulator
{
public:
    HWY_INLINE MaxAccumulator()
        : m_maximum(broadcastFloat(-std::numeric_limits<float>::infinity()))
        , m_hasNan(hn::MaskFalse(kTag))
    {}

    HWY_INLINE void add(Vector x)
    {
        m_maximum = hn::Max(m_maximum, x);
        m_hasNan = hn::Or(m_hasNan, hn::IsNaN(x));
    }

    /// Returns the lowest finite value for a window that covers only padding, as in ONNX Runtime.
    HWY_INLINE Vector getResult(float tapCount) const
    {
        return tapCount == 0 ? broadcastFloat(std::numeric_limits<float>::lowest())
                             : hn::IfThenElse(m_hasNan, hn::NaN(kTag), m_maximum);
    }

private:
    Vector m_maximum;
    hn::Mask<Tag> m_hasNan;
};

class FloatSums
{
public:
    HWY_INLINE FloatSums()
        : m_sums(broadcastFloat(0))
    {}

    HWY_INLINE void add(Vector x) { m_sums = hn::Add(m_sums, x); }
    HWY_INLINE Vector toFloats() const { return m_sums; }

private:
    Vector m_sums;
};

template <typename Sums>
class AverageAccumulator
{
public:
    HWY_INLINE AverageAccumulator()
        : m_sums()
    {}

    HWY_INLINE void add(Vector x) { m_sums.add(x); }
    HWY_INLINE Vector getResult(float tapCount) const
    {
        return hn::Div(m_sums.toFloats(), broadcastFloat(std::max(tapCount, 1.0F)));
    }

private:
    Sums m_sums;
};

struct PoolWindow
{
    const float* firstTap = nullptr;
    std::array<std::int64_t, 3> tapCounts{};
    std::array<std::int64_t, 3> strides{};
    float divisor = 0;
};

/// Pools `VectorCount` vectors of channels, starting at `chunk`.
template <typename Accumulator, std::int64_t VectorCount, typename ChannelChunk>
HWY_INLINE void poolChannels(const PoolWindow& window, ChannelChunk chunk, float* result)
{
    // NOLINTNEXTLINE(*-avoid-c-arrays): std::array's constructor lacks the target attribute.
    Accumulator accumulators[VectorCount];
    for (std::int64_t depthIndex = 0; depthIndex < window.tapCounts[0]; ++depthIndex) {
        for (std::int64_t row = 0; row < window.tapCounts[1]; ++row) {
            const float* tap = window.firstTap + depthIndex * window.strides[0] + row * window.strides[1];
            for (std::int64_t column = 0; column < window.tapCounts[2]; ++column, tap += window.strides[2]) {
#pragma GCC unroll 4
                for (std::int64_t i = 0; i < VectorCount; ++i)
                    accumulators[i].add(chunk.load(tap + i * kLanes));
            }
        }
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < VectorCount; ++i)
        chunk.store(accumulators[i].getResult(window.divisor), result + i * kLanes);
}

template <typename Accumulator>
HWY_FLATTEN void poolWindows(const PoolLayout& layout, const float* image, PoolSpan depthSpan, PoolSpan heightSpan,
                             std::span<const PoolSpan> widthSpans, float* result)
{
    constexpr std::int64_t kVectorCount = 4;
    const std::int64_t channelCount = layout.channelCount;
    const float* rowStart =
        image + depthSpan.firstIndex * layout.pixelStrides[0] + heightSpan.firstIndex * layout.pixelStrides[1];
    for (const PoolSpan& widthSpan : widthSpans) {
        const PoolWindow window{rowStart + widthSpan.firstIndex * layout.pixelStrides[2],
                                {depthSpan.tapCount, heightSpan.tapCount, widthSpan.tapCount},
                                layout.tapStrides,
                                static_cast<float>(depthSpan.divisor * heightSpan.divisor * widthSpan.divisor)};
        std::int64_t firstChannel = 0;
        for (; firstChannel + kVectorCount * kLanes <= channelCount; firstChannel += kVectorCount * kLanes)
            poolChannels<Accumulator, kVectorCount>(window, Chunk<true>{firstChannel, kLanes}, result);
        forEachChunk(channelCount - firstChannel, [&](auto chunk) HWY_ATTR {
            chunk.column += firstChannel;
            poolChannels<Accumulator, 1>(window, chunk, result);
        });
        result += channelCount;
    }
}

void poolRow(const PoolLayout& layout, const float* image, PoolSpan depthSpan, PoolSpan heightSpan,
             std::span<const PoolSpan> widthSpans, float* result)
{
    constexpr std::int64_t kMaxFloatTaps = 64; // A longer float32 sum accumulates too much rounding error.
    if (!layout.isAverage)
        poolWindows<MaxAccumulator>(layout, image, depthSpan, heightSpan, widthSpans, result);
    else if (layout.tapCount <= kMaxFloatTaps)
        poolWindows<AverageAccumulator<FloatSums>>(layout, image, depthSpan, heightSpan, widthSpans, result);
    else
        poolWindows<AverageAccumulator<DoubleSums>>(layout, image, depthSpan, heightSpan, widthSpans, result);
}

} // namespace
} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace placelens::cpu {

HWY_EXPORT(poolRow);

void poolPixels(const PoolLayout& layout, const float* image, PoolSpan depthSpan, PoolSpan heightSpan,
                std::span<const PoolSpan> widthSpans, float* result)
{
    HWY_DYNAMIC_DISPATCH(poolRow)(layout, image, depthSpan, heightSpan, widthSpans, result);
}

} // namespace placelens::cpu
#endif
