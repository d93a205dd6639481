#pragma once

#include "backends/cpu/kernel_factory.h"
#include "core/model/op_geometry.h"

// Algorithms for a float32 Conv and its epilogue. All except oneDNN and im2col require constant weights.

namespace placelens::cpu {

/// Conv weights, with any following BatchNormalization folded in.
struct ConvolutionWeights
{
    std::vector<float> filters; // In ONNX layout.
    std::vector<float> bias;
};

struct Convolution
{
    const Node& node;
    Window window;
    std::int64_t batchSize = 1;
    std::int64_t channelCount = 1; // Input channels.
    std::int64_t filterCount = 1;
    std::int64_t groupCount = 1;
    Epilogue epilogue;
    std::optional<ConvolutionWeights> weights; // Empty if the weights are runtime inputs.
};

/// Supports any window of spatial rank 1 to 3.
Kernel makeDnnlConvolution(const KernelContext& context, const Convolution& conv);

/// Lowers a pointwise convolution to a GEMM. The channels-last input is the left-hand matrix without a copy.
Kernel makeGemmConvolution(const KernelContext& context, const Convolution& conv);

/// Lowers a Conv without an epilogue to a GEMM of filters and input patches, which stays accurate at any reduction
/// length.
Kernel makeIm2colConvolution(const Graph& graph, const Node& node);

/// Requires that findWinogradTiles() has a result for `conv.node`.
Kernel makeWinogradConvolution(const KernelContext& context, const Convolution& conv);

/// Whether `conv` is depthwise or has groups too small for a GEMM, and has enough filters to fill a SIMD vector.
bool isSmallGroupConvolution(const Convolution& conv);
Kernel makeSmallGroupConvolution(const KernelContext& context, const Convolution& conv);

/// Returns a kernel with only its name and its channels-last input and output set.
inline Kernel makeChannelsLastKernel(std::string name, const Convolution& conv)
{
    return {.name = std::move(name),
            .inputs = {{.value = conv.node.getInput(0), .format = {.channelsLast = true}}},
            .outputs = {{.value = conv.epilogue.result, .format = {.channelsLast = true}}}};
}

} // namespace placelens::cpu
