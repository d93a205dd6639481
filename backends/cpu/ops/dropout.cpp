#include "backends/cpu/kernel_factory.h"
#include "core/base/error.h"

#include <algorithm>
#include <cmath>
#include <random>

// Dropout that outputs a mask or may be in training mode. Any other Dropout is a view.

namespace placelens::cpu {
namespace {

/// Returns a uniform 53-bit sample in [0, 1), using NumPy's algorithm: ONNX defines Dropout by that generator.
double drawUniformSample(std::mt19937& generator)
{
    const auto highBits = static_cast<double>(generator() >> 5);
    return std::ldexp(std::ldexp(highBits, 26) + static_cast<double>(generator() >> 6), -53);
}

bool supportsDropout(const Graph& graph, const Node& node)
{
    const auto hasType = [&](ValueId value, DataType dtype) {
        return value == kNoValue || graph.getType(value).dtype == dtype;
    };
    return hasType(node.getInput(0), DataType::Float32) && hasType(node.getInput(1), DataType::Float32) &&
           hasType(node.getOutput(1), DataType::Bool);
}

Kernel makeDropout(const KernelContext& context, const Node& node)
{
    Kernel kernel{.name = "cpu:dropout", .inputs = {{node.getInput(0)}}, .outputs = {{node.getOutput(0)}}};
    for (const ValueId optionalInput : {node.getInput(1), node.getInput(2)}) {
        if (optionalInput != kNoValue)
            kernel.inputs.push_back({optionalInput});
    }
    if (node.getOutput(1) != kNoValue)
        kernel.outputs.push_back({node.getOutput(1)});

    kernel.run = [elementCount = context.graph.getType(node.getInput(0)).getElementCount(),
                  hasRatio = node.getInput(1) != kNoValue, hasTrainingMode = node.getInput(2) != kNoValue,
                  seed = static_cast<std::uint32_t>(node.attributes.getInt("seed", 0))](const Frame& frame) {
        const float* input = frame.inputs[0].as<float>();
        auto* result = frame.outputs[0].as<float>();
        bool* mask = frame.outputs.size() > 1 ? frame.outputs[1].as<bool>() : nullptr;
        if (!hasTrainingMode || *frame.inputs.back().as<std::uint8_t>() == 0) {
            std::copy_n(input, elementCount, result);
            std::fill_n(mask, mask ? elementCount : 0, true);
            return;
        }
        const float ratio = hasRatio ? *frame.inputs[1].as<float>() : 0.5F;
        if (std::isnan(ratio) || ratio < 0 || ratio >= 1)
            throw Error("input 'ratio' is {}; expected a value in [0, 1). Check the inputs.", ratio);
        std::mt19937 generator(seed);
        for (std::int64_t i = 0; i < elementCount; ++i) {
            const bool isKept = drawUniformSample(generator) >= ratio;
            result[i] = isKept ? input[i] / (1 - ratio) : 0;
            if (mask)
                mask[i] = isKept;
        }
    };
    return kernel;
}

} // namespace

extern const CpuOp kDropout{supportsDropout, makeDropout};

} // namespace placelens::cpu
