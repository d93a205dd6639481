#include "backends/ibm_z/cost/regression.h"

#include "core/base/names.h"

#include <fmt/format.h>

#include <cmath>
#include <fmt/compile.h>
#include <utility>

namespace placelens::ibm_z {
namespace {

constexpr std::array<std::string_view, 6> kFeatureNames = {"elements", "padded_2x64",         "padded_32x64",
                                                           "macs",     "macs_padded_2x64x64", "macs_padded_32x64x64"};

double computePaddedVolume(const Extent& extent, double tileRowCount, double tileColumnCount)
{
    const auto roundUpToMultiple = [](double size, double tileSize) { return std::ceil(size / tileSize) * tileSize; };
    return extent.batchCount * roundUpToMultiple(extent.rowCount, tileRowCount) *
           (extent.depth ? roundUpToMultiple(*extent.depth, tileColumnCount) : 1) *
           roundUpToMultiple(extent.columnCount, tileColumnCount);
}

double computeFeatureValue(Feature feature, const Extent& extent)
{
    switch (feature) {
    case Feature::Padded2x64:
    case Feature::MacsPadded2x64x64:
        return computePaddedVolume(extent, 2, 64);
    case Feature::Padded32x64:
    case Feature::MacsPadded32x64x64:
        return computePaddedVolume(extent, 32, 64);
    default:
        return computePaddedVolume(extent, 1, 1);
    }
}

} // namespace

Extent Extent::fromShape(std::span<const std::int64_t> shape)
{
    Extent extent;
    for (const std::int64_t dim : shape) {
        extent.batchCount *= extent.rowCount;
        extent.rowCount = extent.columnCount;
        extent.columnCount = static_cast<double>(dim);
    }
    return extent;
}

std::string formatExtent(const Extent& extent)
{
    const auto toInteger = [](double size) { return static_cast<std::int64_t>(size); };
    if (extent.depth)
        return fmt::format(FMT_COMPILE("{}×{}×{}×{}"), toInteger(extent.batchCount), toInteger(extent.rowCount),
                           toInteger(*extent.depth), toInteger(extent.columnCount));
    return fmt::format(FMT_COMPILE("{}×{}×{}"), toInteger(extent.batchCount), toInteger(extent.rowCount),
                       toInteger(extent.columnCount));
}

std::string_view toString(Feature feature)
{
    return kFeatureNames.at(std::to_underlying(feature));
}

std::optional<Feature> parseFeature(std::string_view name)
{
    return findEnumByName<Feature>(kFeatureNames, name);
}

double Regression::addTerms(double sum, const Extent& extent) const
{
    for (const Term& term : terms)
        sum += term.coefficient * computeFeatureValue(term.feature, extent);
    return sum;
}

bool FittedRange::contains(const Extent& extent) const
{
    const auto isWithinBounds = [](double size, const Bounds& bounds) {
        return bounds[0] <= size && size <= bounds[1];
    };
    return isWithinBounds(extent.batchCount, batchCount) && isWithinBounds(extent.rowCount, rowCount) &&
           isWithinBounds(extent.columnCount, columnCount) && (!extent.depth || isWithinBounds(*extent.depth, depth));
}

} // namespace placelens::ibm_z
