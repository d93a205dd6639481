#include "backends/cpu/cost/host_features.h"

#include "backends/cpu/convolution/convolution_methods.h"
#include "core/base/error.h"
#include "core/fusion/channel_shuffle.h"
#include "core/fusion/cpu_fusions.h"
#include "core/fusion/quantized.h"
#include "core/fusion/strided_view.h"
#include "core/model/inner_matmuls.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

namespace placelens::cpu {
namespace {

template <typename... Sizes>
std::vector<double> toSizes(Sizes... sizes)
{
    return {static_cast<double>(std::max<std::int64_t>(sizes, 1))...};
}

bool isTranscendental(const Node& node)
{
    static const std::set<std::string_view> transcendentalOpTypes = {
        "Cos",  "Elu",     "Erf", "Exp",     "Gelu",     "Log",   "LogSoftmax", "Mish",
        "Selu", "Sigmoid", "Sin", "Softmax", "Softplus", "Swish", "Tanh"};
    return transcendentalOpTypes.contains(node.opType);
}

/// The op whose calibration samples also represent `opType`, since both share a kernel.
std::string getRepresentativeOp(const std::string& opType)
{
    static const std::map<std::string_view, std::string_view> representativeOps = {{"Clip", "Relu"},
                                                                                   {"HardSigmoid", "Relu"},
                                                                                   {"HardSwish", "Relu"},
                                                                                   {"LeakyRelu", "Relu"},
                                                                                   {"Neg", "Relu"},
                                                                                   {"Max", "Add"},
                                                                                   {"Min", "Add"},
                                                                                   {"Mul", "Add"},
                                                                                   {"PRelu", "Add"},
                                                                                   {"Sub", "Add"},
                                                                                   {"Sum", "Add"},
                                                                                   {"Swish", "Sigmoid"},
                                                                                   {"GlobalAveragePool", "ReduceSum"},
                                                                                   {"GlobalMaxPool", "ReduceSum"},
                                                                                   {"ReduceMax", "ReduceSum"},
                                                                                   {"ReduceMean", "ReduceSum"},
                                                                                   {"ReduceMin", "ReduceSum"}};
    const auto entry = representativeOps.find(opType);
    return entry == representativeOps.end() ? opType : std::string(entry->second);
}

KernelFamily getMemoryBoundFamily(const Node& node)
{
    using enum KernelFamily;
    static const std::map<std::string_view, KernelFamily> families = {{"BatchNormalization", ElementWise},
                                                                      {"Concat", Copy},
                                                                      {"Expand", Copy},
                                                                      {"Gather", Copy},
                                                                      {"GatherElements", Copy},
                                                                      {"LRN", Normalization},
                                                                      {"LogSoftmax", Softmax},
                                                                      {"Pad", Copy},
                                                                      {"Resize", Copy},
                                                                      {"Slice", Copy},
                                                                      {"Softmax", Softmax},
                                                                      {"Split", Copy},
                                                                      {"Tile", Copy}};
    if (const auto entry = families.find(node.opType); entry != families.end())
        return entry->second;
    return node.opType.ends_with("Normalization") ? Normalization : ElementWise;
}

void setRowFeatures(CostFeatures& features, std::int64_t elementCount, std::int64_t rowLength)
{
    features.sizes = toSizes(elementCount, rowLength);
    features.loopCount = features.sizes[0] / features.sizes[1];
}

/// The innermost constant-stride run of `view`, traversed in the axis order that `channelsLast` selects.
StridedView::Run getInnermostRun(const StridedView& view, bool channelsLast)
{
    const auto runs = view.permute(getAxisOrder(view.getRank(), channelsLast)).getMergedRuns();
    return runs.empty() ? StridedView::Run{1, 1} : runs.back();
}

void setCopyFeatures(CostFeatures& features, std::int64_t elementCount, StridedView::Run sourceRun)
{
    features.family = sourceRun.stride == 1 ? KernelFamily::Copy : KernelFamily::Transpose;
    features.op = "Copy";
    setRowFeatures(features, elementCount, sourceRun.size);
}

void setRearrangementFeatures(const Graph& graph, const Node& node, StepLayout layout, CostFeatures& features)
{
    const StridedView inputView = makeDenseView(graph.getShape(node.getInput(0)), layout.readsChannelsLast);
    const StridedView outputView = inputView.applyNode(graph, node, node.getOutput(0)).value();
    features.callCount = static_cast<double>(node.outputs.size());
    features.activationBytes =
        std::max(features.activationBytes, 2.0 * static_cast<double>(graph.getType(node.getOutput(0)).getByteSize()));
    setCopyFeatures(features, getElementCount(node.isOp("Split") ? inputView.getShape() : outputView.getShape()),
                    getInnermostRun(outputView, layout.writesChannelsLast));
}

void setConcatFeatures(const Graph& graph, const Node& node, bool channelsLast, const HostLayouts& layouts,
                       CostFeatures& features)
{
    const Shape& shape = graph.getShape(node.getOutput(0));
    const std::size_t axis = normalizeAxis(node.attributes.getInt("axis", 1), shape.size());
    const std::int64_t inputCount = std::ssize(node.inputs);
    const auto needsReorder = [&](ValueId input) {
        return layouts.isChannelsLast(input) != channelsLast && isLayoutSensitive(graph.getShape(input));
    };
    features.callCount = static_cast<double>(inputCount);
    setCopyFeatures(features, getElementCount(shape),
                    {computeStrides(shape, channelsLast).at(axis) * shape[axis] / inputCount,
                     std::ranges::any_of(node.inputs, needsReorder) ? 0 : 1});
}

void setReductionFeatures(const Graph& graph, const Node& node, bool channelsLast, CostFeatures& features)
{
    const Shape& shape = graph.getShape(node.getInput(0));
    const auto axes = findReductionAxes(graph, node).value_or({});
    const std::int64_t outputCount = graph.getType(node.getOutput(0)).getElementCount();
    const std::int64_t innerStride = axes.empty() ? 1 : computeStrides(shape, channelsLast).at(axes.back());
    features.family = KernelFamily::Reduction;
    features.sizes =
        toSizes(getElementCount(shape), getElementCount(shape) / std::max<std::int64_t>(outputCount, 1), innerStride);
    features.loopCount = innerStride == 1 ? static_cast<double>(outputCount) : 0; // One horizontal reduction each.
}

/// The length of the innermost run in which every input of the element-wise `node` has a constant stride.
std::int64_t computeBroadcastRowLength(const Graph& graph, const Node& node, bool channelsLast)
{
    const Shape& shape = graph.getShape(node.getOutput(0));
    if (node.isOp("BatchNormalization") && shape.size() > 1)
        return channelsLast ? shape[1] : computeRowMajorStrides(shape)[1];
    std::int64_t rowLength = getElementCount(shape);
    for (const ValueId input : node.getOperands()) {
        const Shape& inputShape = graph.getShape(input);
        if (rowLength > 0 && isBroadcastableTo(inputShape, shape)) {
            const StridedView view =
                makeDenseView(inputShape, channelsLast && inputShape.size() == shape.size()).broadcastTo(shape);
            rowLength = std::min(rowLength, getInnermostRun(view, channelsLast).size);
        }
    }
    return rowLength;
}

void setMemoryBoundFeatures(const Graph& graph, const Node& node, const HostLayouts& layouts, CostFeatures& features)
{
    const StepLayout layout = layouts.getStepLayout(graph, {&node, 1});
    if (node.getOutput(0) == kNoValue || !graph.isStatic(node)) {
        const Shape shape =
            node.getOutput(0) == kNoValue ? Shape() : graph.getType(node.getOutput(0)).shape.value_or(Shape());
        setRowFeatures(features, getElementCount(shape), 1);
    } else if (isRearrangement(graph, node) ? isZeroCopyInLayout(graph, node, layout) : isView(graph, node)) {
        features = {.family = KernelFamily::View, .op = "Reshape", .sizes = {1, 1}};
    } else if (isRearrangement(graph, node)) {
        setRearrangementFeatures(graph, node, layout, features);
    } else if (node.isOp("Concat")) {
        setConcatFeatures(graph, node, layout.writesChannelsLast, layouts, features);
    } else if (isReductionOrGlobalPool(node)) {
        setReductionFeatures(graph, node, layout.readsChannelsLast, features);
    } else {
        features.family = getMemoryBoundFamily(node);
        const Shape& shape = graph.getShape(node.getOutput(0));
        const std::int64_t innermostSize =
            shape.empty() ? 1 : shape[getAxisOrder(shape.size(), layout.writesChannelsLast).back()];
        setRowFeatures(features, getElementCount(shape),
                       features.family == KernelFamily::ElementWise
                           ? computeBroadcastRowLength(graph, node, layout.writesChannelsLast)
                           : innermostSize);
    }
}

/// The relative overhead of padding a row of `rowLength` floats to a multiple of the cache line size.
double computePaddingRatio(std::int64_t rowLength)
{
    constexpr std::int64_t kFloatsPerCacheLine = 16;
    return static_cast<double>(-rowLength & (kFloatsPerCacheLine - 1)) /
           static_cast<double>(std::max<std::int64_t>(rowLength, 1));
}

void setMatMulFeatures(const Graph& graph, const Node& node, const MatMulDims& matMulDims, CostFeatures& features)
{
    const ValueId rhs = getWeightInput(node);
    const bool isInteger = !isFloatingPoint(graph.getType(node.getInput(0)).dtype) || findQdqOperands(graph, node);
    if (isInteger || graph.isConstant(rhs)) {
        features.family = isInteger ? KernelFamily::IntegerMatMul : KernelFamily::WeightMatMul;
        features.sizes = toSizes(matMulDims.batchSize * matMulDims.rowCount, matMulDims.depth, matMulDims.columnCount);
        features.loopCount = features.sizes[0] * features.sizes[2]; // One store per output, for any K.
    } else {
        features.family = KernelFamily::ActivationMatMul;
        features.sizes = toSizes(matMulDims.rowCount, matMulDims.depth, matMulDims.columnCount, matMulDims.batchSize);
        features.loopCount = features.sizes[3];
    }
    features.paddingFlops = features.flops * computePaddingRatio(matMulDims.columnCount);
}

KernelFamily getInnerMatMulFamily(const Node& node, const InnerMatMul& matMul)
{
    using enum KernelFamily;
    if (node.isContribOp("GroupQueryAttention"))
        return CachedAttention;
    if (!matMul.hasWeights)
        return node.opType.ends_with("Attention") ? Attention : ActivationMatMul;
    if (node.isContribOp("MatMulNBits"))
        return quantizesActivations(node) ? Int4IntegerMatMul : Int4MatMul;
    const bool isInteger =
        node.opType.starts_with('Q') || node.opType.contains("Integer") || node.opType.contains("Quantize");
    return isInteger ? IntegerMatMul : WeightMatMul;
}

void setInnerMatMulFeatures(const Node& node, const InnerMatMul& matMul, CostFeatures& features)
{
    const auto [batch, rows, depth, columns] = matMul.dims;
    features.family = getInnerMatMulFamily(node, matMul);
    if (matMul.hasWeights) {
        features.sizes = toSizes(batch * rows, depth, columns);
        features.loopCount = features.sizes[0] * features.sizes[2];
    } else {

        features.sizes = toSizes(rows, depth, columns, batch);
        features.loopCount = features.sizes[3];
    }
}

void setWindowFeatures(const Graph& graph, const Node& node, const Window& window, CostFeatures& features)
{
    const Shape& outputShape = graph.getShape(node.getOutput(0));
    const std::int64_t pixelCount = outputShape[0] * getElementCount(window.outputShape);
    const std::int64_t kernelElementCount = getElementCount(window.kernelShape);
    const std::int64_t stride = getElementCount(window.strides);
    const std::int64_t groupCount = std::max<std::int64_t>(node.attributes.getInt("group", 1), 1);
    const std::int64_t channelsPerGroup = graph.getShape(node.getInput(0))[1] / groupCount;
    const std::int64_t outputWidth = window.outputShape.empty() ? 1 : window.outputShape.back();
    const bool mixesChannels = node.opType.contains("Conv") && (groupCount == 1 || channelsPerGroup > 1);
    features.loopCount = static_cast<double>(getElementCount(outputShape));
    features.paddingFlops =
        features.flops * computePaddingRatio(mixesChannels ? outputShape[1] / groupCount : outputShape[1]);
    if (node.isAnyOf({"ConvInteger", "QLinearConv"}) || findQdqOperands(graph, node)) {
        features.family = KernelFamily::IntegerConvolution;
        features.sizes = toSizes(pixelCount, channelsPerGroup, outputShape[1], stride, kernelElementCount);
    } else if (!mixesChannels) {
        features.family = node.opType.contains("Conv") ? KernelFamily::DepthwiseConvolution : KernelFamily::Pool;
        features.sizes = toSizes(pixelCount, outputShape[1], kernelElementCount, stride, outputWidth);
    } else if (groupCount > 1) {
        features.family = KernelFamily::GroupedConvolution;
        features.sizes = toSizes(pixelCount, channelsPerGroup, groupCount, stride, kernelElementCount, outputWidth);
    } else if (shouldLowerConvToMatMul(graph, node)) {
        features.family = KernelFamily::WeightMatMul;
        features.sizes = toSizes(pixelCount, channelsPerGroup, outputShape[1]);
    } else if (kernelElementCount == 1) {
        features.family = KernelFamily::PointwiseConvolution;
        features.sizes = toSizes(pixelCount, channelsPerGroup, outputShape[1], stride);
    } else {
        features.family = KernelFamily::Convolution;
        features.sizes = toSizes(pixelCount, channelsPerGroup, outputShape[1], stride, kernelElementCount, outputWidth);
    }
}

void setStepFeatures(const Graph& graph, const Node& node, const HostLayouts& layouts, CostFeatures& features)
{
    features.op = getRepresentativeOp(node.opType);
    if (const auto matMulDims = getMatMulDims(graph, node)) {
        setMatMulFeatures(graph, node, *matMulDims, features);
    } else if (const auto window = getSlidingWindow(graph, node); window && !node.opType.starts_with("Global")) {
        setWindowFeatures(graph, node, *window, features);
    } else if (const auto rnnDims = getRnnDims(graph, node)) {
        features.family = KernelFamily::Recurrence;
        features.sizes = toSizes(rnnDims->batchSize, rnnDims->hiddenSize, rnnDims->inputSize,
                                 rnnDims->sequenceLength * rnnDims->directionCount);
        features.loopCount = features.sizes[3];
        features.transcendentalCount =
            features.loopCount * static_cast<double>(rnnDims->batchSize * rnnDims->hiddenSize * rnnDims->gateCount);
    } else if (const auto matMuls = getInnerMatMuls(graph, node); !matMuls.empty()) {
        setInnerMatMulFeatures(node, matMuls.front(), features);
    } else if (node.isOp("ConvTranspose")) {
        const Shape& inputShape = graph.getShape(node.getInput(0));
        const Shape& weightShape = graph.getShape(node.getInput(1));
        features.family = KernelFamily::Convolution;
        features.sizes =
            toSizes(inputShape[0] * getElementCount(std::span(inputShape).subspan(2)), weightShape[0], weightShape[1],
                    1, getElementCount(std::span(weightShape).subspan(2)), inputShape.back());
    } else {
        setMemoryBoundFeatures(graph, node, layouts, features);
    }
}

/// The first MatMul, Gemm or windowed op in `steps`, else the last step that is not a view.
const Node& selectMainStep(const Graph& graph, std::span<const Node> steps)
{
    const Node* mainStep = &steps.front();
    for (const Node& step : steps) {
        if (getMatMulDims(graph, step) || getSlidingWindow(graph, step))
            return step;
        if (!isView(graph, step))
            mainStep = &step;
    }
    return *mainStep;
}

} // namespace

std::optional<CostFeatures> computeCostFeatures(const Graph& graph, std::span<const Node> steps,
                                                std::string_view pattern, const HostLayouts& layouts)
{
    const auto work = computeWork(graph, steps);
    if (!work)
        return std::nullopt;
    CostFeatures features{
        .flops = work->flops, .activationBytes = work->activationBytes, .weightBytes = work->weightBytes};
    setStepFeatures(graph, selectMainStep(graph, steps), layouts, features);
    for (const Node& step : steps) {
        if (isTranscendental(step))
            features.transcendentalCount += static_cast<double>(graph.getType(step.getOutput(0)).getElementCount());
    }
    if (std::ranges::any_of(steps, [&](const Node& step) { return findQdqOperands(graph, step).has_value(); }))
        features.weightBytes /= sizeof(float); // The kernel reads the int8 weights instead.
    if (pattern == kAttentionPattern && features.family == KernelFamily::ActivationMatMul)
        features.family = KernelFamily::Attention;
    if (pattern == kChannelShufflePattern) {
        const bool channelsLast = layouts.getStepLayout(graph, steps).readsChannelsLast;
        const StridedView view = computeChannelShuffleView(graph, steps, channelsLast).value();
        setCopyFeatures(features, getElementCount(view.getShape()), getInnermostRun(view, channelsLast));
    }
    if (pattern == kRotaryPattern) {
        features.family = KernelFamily::Rotary;
        const Shape& shape = graph.getShape(steps.back().getOutput(0));
        setRowFeatures(features, getElementCount(shape), shape.back());
    }
    return features;
}

CostFeatures computeReorderFeatures(const Graph& graph, const Reorder& reorder)
{
    const TensorType& type = graph.getType(reorder.value);
    CostFeatures features{.activationBytes = 2 * static_cast<double>(type.getByteSize())};
    setCopyFeatures(features, type.getElementCount(),
                    getInnermostRun(makeDenseView(*type.shape, !reorder.toChannelsLast), reorder.toChannelsLast));
    return features;
}

CostFeatures computeCastFeatures(const Shape& shape)
{
    const auto elementCount = static_cast<double>(getElementCount(shape));
    CostFeatures features{.op = "Cast", .flops = elementCount, .activationBytes = 6 * elementCount};
    setRowFeatures(features, getElementCount(shape), getElementCount(shape));
    return features;
}

void applyWinogradFeatures(const Graph& graph, const Node& node, CostFeatures& features)
{
    const auto tiles = findWinogradTiles(graph, node);
    if (!tiles)
        return;
    const Shape& outputShape = graph.getShape(node.getOutput(0));
    const std::int64_t inputChannelCount = graph.getShape(node.getInput(0))[1];
    const auto paddedPixelCount =
        static_cast<double>(tiles->getTileCount() * WinogradTiles::kOutputTileSize * WinogradTiles::kOutputTileSize);
    features.family = KernelFamily::WinogradConvolution;
    features.sizes = toSizes(tiles->getTileCount(), inputChannelCount, outputShape[1]);
    features.flops *= paddedPixelCount / static_cast<double>(outputShape[0] * outputShape[2] * outputShape[3]);
    features.loopCount =
        paddedPixelCount * static_cast<double>(inputChannelCount + outputShape[1]); // Input and output transforms.
}

} // namespace placelens::cpu
