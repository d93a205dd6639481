#include "backends/cpu/resampling.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace placelens::cpu {
namespace {

/// Resize parameters of one axis, in float32 as in ONNX Runtime, so that ties round to the same pixel.
struct ResizedAxis
{
    float inputSize = 1;
    float resultSize = 1;
    float scale = 1;
    float cropStart = 0;
    float cropEnd = 1;
};

std::string getCoordinateMode(const Node& node)
{
    return node.attributes.getString("coordinate_transformation_mode", "half_pixel");
}

bool isCropMode(const Node& node)
{
    return getCoordinateMode(node) == "tf_crop_and_resize";
}

bool hasScales(const Graph& graph, const Node& node)
{
    return node.getInput(2) != kNoValue && graph.getType(node.getInput(2)).getElementCount() > 0;
}

bool supportsResize(const Graph& graph, const Node& node)
{
    return graph.getType(node.getInput(0)).dtype == DataType::Float32 && node.opset >= 11 &&
           getCoordinateMode(node) != "tf_half_pixel_for_nn" &&
           (!isCropMode(node) || graph.isConstant(node.getInput(1))) &&
           graph.isConstant(node.getInput(hasScales(graph, node) ? 2 : 3));
}

std::vector<ResizedAxis> computeResizedAxes(const Graph& graph, const Node& node)
{
    const Shape& inputShape = graph.getShape(node.getInput(0));
    std::vector<ResizedAxis> axes;
    for (std::size_t axis = 0; axis < inputShape.size(); ++axis) {
        const auto inputSize = static_cast<float>(inputShape[axis]);
        const auto resultSize = static_cast<float>(graph.getShape(node.getOutput(0))[axis]);
        axes.push_back({inputSize, resultSize, resultSize / inputSize});
    }
    Shape allAxes(inputShape.size());
    std::ranges::iota(allAxes, 0);
    const Shape listedAxes = node.attributes.getInts("axes", allAxes);
    const auto getListedAxis = [&](std::size_t i) -> ResizedAxis& {
        return axes[normalizeAxis(listedAxes[i], inputShape.size())];
    };

    std::vector<double> scales;
    if (hasScales(graph, node)) {
        scales = graph.getConstant(node.getInput(2)).toDoubles();
    } else if (const auto aspectRatioPolicy = node.attributes.getString("keep_aspect_ratio_policy", "stretch");
               aspectRatioPolicy != "stretch") {
        scales = graph.getConstant(node.getInput(3)).toDoubles();
        for (std::size_t i = 0; i < listedAxes.size(); ++i)
            scales.at(i) /= getListedAxis(i).inputSize;
        std::ranges::fill(scales,
                          aspectRatioPolicy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
    }
    const auto regionOfInterest =
        isCropMode(node) ? graph.getConstant(node.getInput(1)).toDoubles() : std::vector<double>();
    for (std::size_t i = 0; i < listedAxes.size(); ++i) {
        ResizedAxis& axis = getListedAxis(i);
        if (!scales.empty())
            axis.scale = static_cast<float>(scales.at(i));
        if (!regionOfInterest.empty()) {
            axis.cropStart = static_cast<float>(regionOfInterest.at(i));
            axis.cropEnd = static_cast<float>(regionOfInterest.at(listedAxes.size() + i));
        }
    }
    return axes;
}

float computeSourceCoordinate(std::string_view mode, const ResizedAxis& axis, float resultIndex)
{
    const float lastIndex = axis.inputSize - 1;
    if (mode == "asymmetric")
        return resultIndex / axis.scale;
    if (mode == "tf_crop_and_resize")
        return axis.resultSize == 1 ? (axis.cropStart + axis.cropEnd) * lastIndex / 2
                                    : axis.cropStart * lastIndex + resultIndex * (axis.cropEnd - axis.cropStart) *
                                                                       lastIndex / (axis.resultSize - 1);
    if (axis.resultSize == 1 && !mode.starts_with("half_pixel"))
        return 0;
    // ONNX's reference implementation uses the fractional output size for align_corners, unlike ONNX Runtime and
    // PyTorch.
    if (mode == "align_corners")
        return resultIndex * lastIndex / (axis.resultSize - 1);
    if (mode == "half_pixel_symmetric") {
        // ONNX Runtime computes only this mode in float64.
        const float offset = axis.inputSize / 2 * (1 - axis.resultSize / (axis.scale * axis.inputSize));
        return static_cast<float>(offset + (resultIndex + 0.5) / axis.scale - 0.5);
    }
    return (resultIndex + 0.5F) / axis.scale - 0.5F;
}

float roundToPixel(std::string_view roundingMode, float coordinate)
{
    if (roundingMode == "floor")
        return std::floor(coordinate);
    if (roundingMode == "ceil")
        return std::ceil(coordinate);
    constexpr float kTieTolerance = 1e-6F; // As in ONNX Runtime: dividing by `scale` can perturb a tie.
    if (std::abs(coordinate - std::floor(coordinate) - 0.5F) > kTieTolerance)
        return std::round(coordinate);
    return roundingMode == "round_prefer_ceil" ? std::ceil(coordinate) : std::floor(coordinate);
}

/// Keys' cubic convolution kernel. `distance` must be less than 2.
float computeCubicWeight(float distance, float a)
{
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return (((distance - 5) * distance + 8) * distance - 4) * a;
}

/// Antialiasing scales the filter support by the downsampling factor. Out-of-bounds pixels are clamped to the edge,
/// unless exclude_outside is set.
std::vector<Tap> computeFilterTaps(const Attributes& attributes, const ResizedAxis& axis, float coordinate)
{
    const bool isCubic = attributes.getString("mode", "") == "cubic";
    const float radius = isCubic ? 2 : 1;
    const float filterScale = attributes.getInt("antialias", 0) != 0 ? std::min(axis.scale, 1.0F) : 1;
    std::vector<Tap> taps;
    float weightSum = 0;
    for (auto pixel = std::llround(std::floor(coordinate - radius / filterScale));
         static_cast<float>(pixel) < coordinate + radius / filterScale; ++pixel) {
        const float distance = std::abs(static_cast<float>(pixel) - coordinate) * filterScale;
        const std::int64_t clampedPixel = std::clamp(pixel, 0LL, std::llround(axis.inputSize) - 1);
        if (distance >= radius || (clampedPixel != pixel && attributes.getInt("exclude_outside", 0) != 0))
            continue;
        if (taps.empty() || taps.back().index != clampedPixel)
            taps.push_back({clampedPixel, 0});
        const float weight =
            isCubic ? computeCubicWeight(distance, attributes.getFloat("cubic_coeff_a", -0.75F)) : 1 - distance;
        taps.back().weight += weight;
        weightSum += weight;
    }
    for (Tap& tap : taps)
        tap.weight /= weightSum;
    return taps;
}

Kernel makeResize(const KernelContext& context, const Node& node)
{
    const std::vector<ResizedAxis> axes = computeResizedAxes(context.graph, node);
    const Attributes& attributes = node.attributes;
    // If the scales are too close to 1 to change the shape, ONNX Runtime and PyTorch copy the input.
    const bool keepsShape = context.graph.getShape(node.getInput(0)) == context.graph.getShape(node.getOutput(0));
    const auto computeTaps = [&](std::size_t axisIndex, std::int64_t resultIndex) -> std::vector<Tap> {
        const ResizedAxis& axis = axes[axisIndex];
        if ((axis.scale == 1 || keepsShape) && axis.cropStart == 0 && axis.cropEnd == 1)
            return {{resultIndex}};
        const float coordinate =
            computeSourceCoordinate(getCoordinateMode(node), axis, static_cast<float>(resultIndex));
        const float clampedCoordinate = std::clamp(coordinate, 0.0F, axis.inputSize - 1);
        if (isCropMode(node) && clampedCoordinate != coordinate)
            return {};
        if (attributes.getString("mode", "nearest") != "nearest")
            return computeFilterTaps(attributes, axis, coordinate);
        return {{std::llround(
            roundToPixel(attributes.getString("nearest_mode", "round_prefer_floor"), clampedCoordinate))}};
    };
    return makeResampling(context, node, computeTaps, attributes.getFloat("extrapolation_value", 0));
}

} // namespace

extern const CpuOp kResize{supportsResize, makeResize};

} // namespace placelens::cpu
