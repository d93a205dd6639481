// SIMD helpers for loops over float32 rows. Highway includes this header once per target.
#if defined(PLACELENS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLACELENS_VECTORS_INL_H
#undef PLACELENS_VECTORS_INL_H
#else
#define PLACELENS_VECTORS_INL_H
#endif

#include "backends/cpu/simd/matrix.h"

#include <hwy/highway.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace placelens::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kTag));

HWY_INLINE Vector broadcastFloat(float value)
{
    return hn::Set(kTag, value);
}

/// A vector-sized slice of a row: a full vector if `IsFull`, else the partial vector at the end of the row.
template <bool IsFull>
struct Chunk
{
    std::int64_t column = 0;
    std::size_t laneCount = 0;

    HWY_INLINE Vector load(const float* row) const
    {
        return IsFull ? hn::LoadU(kTag, row + column) : hn::LoadN(kTag, row + column, laneCount);
    }

    HWY_INLINE Vector load(const SourceMatrix& source, std::int64_t row) const
    {
        return source.columnStride == 0 ? broadcastFloat(*source.getRow(row)) : load(source.getRow(row));
    }

    HWY_INLINE hn::Mask<Tag> computeZeroMask(const std::uint8_t* row) const
    {
        const hn::Rebind<std::uint8_t, Tag> byteTag;
        const hn::RebindToSigned<Tag> int32Tag;
        const auto conditionBytes =
            IsFull ? hn::LoadU(byteTag, row + column) : hn::LoadN(byteTag, row + column, laneCount);
        return hn::RebindMask(kTag, hn::Eq(hn::PromoteTo(int32Tag, conditionBytes), hn::Zero(int32Tag)));
    }

    HWY_INLINE void store(Vector value, float* row) const
    {
        if (IsFull)
            hn::StoreU(value, kTag, row + column);
        else
            hn::StoreN(value, kTag, row + column, laneCount);
    }

    HWY_INLINE Vector padLanes(Vector value, float padding) const
    {
        return IsFull ? value : hn::IfThenElse(hn::FirstN(kTag, laneCount), value, broadcastFloat(padding));
    }
};

template <typename Body>
HWY_INLINE void forEachChunk(std::int64_t columnCount, const Body& body)
{
    std::int64_t column = 0;
    for (; column + kLanes <= columnCount; column += kLanes)
        body(Chunk<true>{column, kLanes});
    if (column < columnCount)
        body(Chunk<false>{column, static_cast<std::size_t>(columnCount - column)});
}

template <typename Function>
HWY_FLATTEN void mapRows(SourceMatrix input, TargetMatrix output, Extent extent, Function function)
{
    for (std::int64_t row = 0; row < extent.rowCount; ++row) {
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            chunk.store(function(chunk.load(input.getRow(row))), output.getRow(row));
        });
    }
}

template <typename Function>
HWY_FLATTEN void zipRows(SourceMatrix left, SourceMatrix right, TargetMatrix output, Extent extent, Function function)
{
    for (std::int64_t row = 0; row < extent.rowCount; ++row) {
        forEachChunk(extent.columnCount, [&](auto chunk) HWY_ATTR {
            chunk.store(function(chunk.load(left, row), chunk.load(right, row)), output.getRow(row));
        });
    }
}

/// One accumulator per lane, in float64 so that the rounding error does not grow with the number of terms.
class DoubleSums
{
public:
    HWY_INLINE DoubleSums()
        : m_lowerSums(hn::Zero(DoubleTag()))
        , m_upperSums(hn::Zero(DoubleTag()))
    {}

    HWY_INLINE void add(Vector terms)
    {
        m_lowerSums = hn::Add(m_lowerSums, hn::PromoteLowerTo(DoubleTag(), terms));
        m_upperSums = hn::Add(m_upperSums, hn::PromoteUpperTo(DoubleTag(), terms));
    }

    HWY_INLINE double sumLanes() const { return hn::ReduceSum(DoubleTag(), hn::Add(m_lowerSums, m_upperSums)); }

    HWY_INLINE Vector toFloats() const
    {
        const hn::Half<Tag> halfTag;
        return hn::Combine(kTag, hn::DemoteTo(halfTag, m_upperSums), hn::DemoteTo(halfTag, m_lowerSums));
    }

private:
    using DoubleTag = hn::Repartition<double, Tag>;

    hn::Vec<DoubleTag> m_lowerSums;
    hn::Vec<DoubleTag> m_upperSums;
};

/// A float64 represented as the sum of two floats. Rounding a mean to float32 can cause an error that exceeds the
/// deviations from the mean.
class SplitFloat
{
public:
    HWY_INLINE explicit SplitFloat(double value)
        : m_highPart(static_cast<float>(value))
        , m_lowPart(static_cast<float>(value - m_highPart))
    {}

    HWY_INLINE Vector subtractFrom(Vector x) const
    {
        return hn::Sub(hn::Sub(x, broadcastFloat(m_highPart)), broadcastFloat(m_lowPart));
    }

private:
    float m_highPart;
    float m_lowPart;
};

HWY_INLINE double sumRow(const float* row, std::int64_t columnCount)
{
    DoubleSums sums;
    forEachChunk(columnCount, [&](auto chunk) HWY_ATTR { sums.add(chunk.load(row)); });
    return sums.sumLanes();
}

HWY_INLINE double sumSquaredDeviations(const float* row, std::int64_t columnCount, SplitFloat mean)
{
    DoubleSums sums;
    forEachChunk(columnCount, [&](auto chunk) HWY_ATTR {
        const Vector deviation = chunk.padLanes(mean.subtractFrom(chunk.load(row)), 0);
        sums.add(hn::Mul(deviation, deviation));
    });
    return sums.sumLanes();
}

template <typename... Coefficients>
HWY_INLINE Vector evaluateHorner(Vector x, float constantTerm, Coefficients... higherCoefficients)
{
    if constexpr (sizeof...(higherCoefficients) == 0)
        return broadcastFloat(constantTerm);
    else
        return hn::MulAdd(evaluateHorner(x, higherCoefficients...), x, broadcastFloat(constantTerm));
}

/// Clips `x` to [lowerBound, upperBound]. Propagates NaN.
HWY_INLINE Vector clipLanes(Vector x, float lowerBound, float upperBound)
{
    return hn::IfThenElse(hn::Lt(x, broadcastFloat(lowerBound)), broadcastFloat(lowerBound),
                          hn::IfThenElse(hn::Gt(x, broadcastFloat(upperBound)), broadcastFloat(upperBound), x));
}

/// Approximates e^x to within 3e-7. Returns exactly 0 for x < −87.7, and infinity for x > 88.4.
HWY_INLINE Vector computeVectorExp(Vector x)
{
    const hn::RebindToSigned<Tag> int32Tag;
    const Vector clampedX = clipLanes(x, -88, 89);
    // Adding 1.5·2²³ rounds to an integer, and adding the bias 127 gives the float32 exponent field.
    const Vector roundingBias = broadcastFloat(0x1.8p23F + 127);
    const Vector biasedExponent = hn::MulAdd(clampedX, broadcastFloat(std::numbers::log2e_v<float>), roundingBias);
    const Vector exponent = hn::Sub(biasedExponent, roundingBias);
    // ln 2 = kLn2High + kLn2Low. kLn2High has few significant bits, so kLn2High · `exponent` is exact.
    constexpr float kLn2High = 355.0F / 512;
    constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
    const Vector reducedX =
        hn::NegMulAdd(exponent, broadcastFloat(kLn2Low), hn::NegMulAdd(exponent, broadcastFloat(kLn2High), clampedX));
    return hn::Mul(evaluateHorner(reducedX, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720),
                   hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(int32Tag, biasedExponent))));
}

} // namespace placelens::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
