#include "backends/cpu/convolution/convolution.h"

#include "backends/cpu/convolution/convolution_methods.h"
#include "backends/cpu/dnnl_window.h"
#include "backends/cpu/simd/gemm.h"
#include "core/fusion/fusion_set.h"
#include "core/fusion/matmul.h"

#include <cmath>

namespace placelens::cpu {
namespace {

std::vector<float> readFloatConstant(const KernelContext& context, ValueId value)
{
    const Tensor tensor = context.getConstant(value).ensureAligned();
    return {tensor.getValues<float>().begin(), tensor.getValues<float>().end()};
}

/// Folds the BatchNormalization `batchNorm` into `weights` by scaling each filter and shifting its bias.
void foldBatchNorm(const KernelContext& context, const Node& batchNorm, ConvolutionWeights& weights)
{
    const std::vector<float> scale = readFloatConstant(context, batchNorm.getInput(1));
    const std::vector<float> shift = readFloatConstant(context, batchNorm.getInput(2));
    const std::vector<float> mean = readFloatConstant(context, batchNorm.getInput(3));
    const std::vector<float> variance = readFloatConstant(context, batchNorm.getInput(4));
    const std::size_t filterSize = weights.filters.size() / weights.bias.size();
    for (std::size_t channel = 0; channel < weights.bias.size(); ++channel) {
        const double factor = scale.at(channel) /
                              std::sqrt(double{variance.at(channel)} + batchNorm.attributes.getFloat("epsilon", 1e-5F));
        for (float& weight : std::span(weights.filters).subspan(channel * filterSize, filterSize))
            weight = static_cast<float>(weight * factor);
        weights.bias[channel] =
            static_cast<float>((double{weights.bias[channel]} - mean.at(channel)) * factor + shift.at(channel));
    }
}

std::optional<ConvolutionWeights> loadConstantWeights(const KernelContext& context, const Node& conv,
                                                      const Node* batchNorm)
{
    const Graph& graph = context.graph;
    const bool hasBias = conv.getInput(2) != kNoValue;
    if (!hasConstantParameters(graph, conv))
        return std::nullopt;
    ConvolutionWeights weights{readFloatConstant(context, conv.getInput(1)),
                               hasBias ? readFloatConstant(context, conv.getInput(2))
                                       : std::vector<float>(graph.getShape(conv.getOutput(0))[1])};
    if (batchNorm)
        foldBatchNorm(context, *batchNorm, weights);
    return weights;
}

/// The direct kernels accumulate sequentially in float32, which loses accuracy above kMaxDirectTerms terms.
bool hasLongReduction(const Graph& graph, const Node& conv)
{
    constexpr std::int64_t kMaxDirectTerms = 1 << 15;
    return getElementCount(std::span(graph.getShape(conv.getInput(1))).subspan(1)) > kMaxDirectTerms;
}

std::size_t countConvolutionSteps(const Graph& graph, std::span<const Node> steps)
{
    const Node& conv = steps.front();
    if (!conv.isOp("Conv") || !isAllFloat32(graph, conv) || !hasDnnlRank(graph, conv) ||
        !hasValidConvWeights(graph, conv))
        return 0;
    // An epilogue needs a channels-last result.
    const bool isChannelsLast = hasConstantParameters(graph, conv) && !hasLongReduction(graph, conv);
    return isChannelsLast ? 1 + matchEpilogue(graph, conv, steps.subspan(1)).stepCount : 1;
}

Kernel makeConvolution(const KernelContext& context, std::span<const Node> steps)
{
    const Graph& graph = context.graph;
    const Node& node = steps.front();
    if (hasLongReduction(graph, node))
        return makeIm2colConvolution(graph, node);
    const Epilogue epilogue = matchEpilogue(graph, node, steps.subspan(1));
    const Convolution conv{.node = node,
                           .window = *getSlidingWindow(graph, node),
                           .batchSize = graph.getShape(node.getInput(0))[0],
                           .channelCount = graph.getShape(node.getInput(0))[1],
                           .filterCount = graph.getShape(node.getOutput(0))[1],
                           .groupCount = node.attributes.getInt("group", 1),
                           .epilogue = epilogue,
                           .weights = loadConstantWeights(context, node, epilogue.batchNorm)};
    if (!conv.weights || context.options.precision != Precision::F32)
        return makeDnnlConvolution(context, conv);
    if (context.options.usesWinograd && findWinogradTiles(graph, node))
        return makeWinogradConvolution(context, conv);
    if (shouldLowerConvToMatMul(graph, node))
        return makeGemmConvolution(context, conv);
    // oneDNN's small-group kernels are tuned for AVX-512. Without AVX-512, SmallGroupKernel is faster.
    const bool hasAvx512 = getLaneCount() >= 16;
    return isSmallGroupConvolution(conv) && !hasAvx512 ? makeSmallGroupConvolution(context, conv)
                                                       : makeDnnlConvolution(context, conv);
}

} // namespace

extern const CpuFusedOp kConvolution{countConvolutionSteps, makeConvolution};

} // namespace placelens::cpu
