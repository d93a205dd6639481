#pragma once

#include "backends/cpu/dnnl_primitive.h"
#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/simd/quantization.h"

namespace placelens::cpu {

/// A convolution or MatMul with 8-bit activations, 8-bit weights and a float32 result.
struct QuantizedLayer
{
    const Node& node; // Provides the shapes and attributes.
    Quantization activation;
    Tensor weights;      // Symmetric int8, or float32 for a layer that runs on dequantized values.
    Tensor weightScales; // Per tensor or per output channel. Set only for int8 weights.
    std::optional<Tensor> bias;
};

/// Returns the quantization parameters of `quantizedValue`. `scale` and `zeroPoint` must be constant scalars.
Quantization getQuantization(const Graph& graph, ValueId quantizedValue, ValueId scale, ValueId zeroPoint);

/// The primitive's runtime arguments are the activations, quantized if the weights are, and then the result. For a
/// convolution, both are channels-last.
DnnlPrimitive makeQuantizedLayer(const Graph& graph, const QuantizedLayer& layer);

} // namespace placelens::cpu
