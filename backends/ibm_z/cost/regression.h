#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace placelens::ibm_z {

/// The input of a regression: a batch of rowCount × columnCount matrices, or of MatMuls with that output size.
struct Extent
{
    double batchCount = 1;
    double rowCount = 1;
    double columnCount = 1;
    std::optional<double> depth; // The contracted dimension (K) of a MatMul.

    /// `rowCount` and `columnCount` are the last two dimensions of `shape`; `batchCount` is the product of the others.
    static Extent fromShape(std::span<const std::int64_t> shape);
};

/// Formats `extent` as batchCount×rowCount×columnCount, or as batchCount×rowCount×depth×columnCount for a MatMul.
std::string formatExtent(const Extent& extent);

/// A regression feature: the volume of an Extent after padding to the NNPA tile size that the enumerator names.
enum class Feature : std::uint8_t { Elements, Padded2x64, Padded32x64, Macs, MacsPadded2x64x64, MacsPadded32x64x64 };

std::string_view toString(Feature feature);
std::optional<Feature> parseFeature(std::string_view name);

/// onnx-mlir's linear regression of an op's time in seconds.
struct Regression
{
    struct Term
    {
        Feature feature = Feature::Elements;
        double coefficient = 0;
    };

    double intercept = 0;
    std::vector<Term> terms;
    double r2 = 0;
    /// False if the regression exists only in a pull request, so that no released heuristic uses it.
    bool isMergedUpstream = true;

    /// Returns the compiler's unclamped prediction, which is negative for some small extents.
    double predictRawSeconds(const Extent& extent) const { return addTerms(intercept, extent); }
    double predictSecondsWithoutIntercept(const Extent& extent) const { return addTerms(0, extent); }

private:
    double addTerms(double sum, const Extent& extent) const;
};

/// The range of extents that the regressions were fitted on.
struct FittedRange
{
    using Bounds = std::array<double, 2>;

    Bounds batchCount{};
    Bounds rowCount{};
    Bounds columnCount{};
    Bounds depth{};

    bool contains(const Extent& extent) const;
};

} // namespace placelens::ibm_z
