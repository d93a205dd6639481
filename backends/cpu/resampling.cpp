#include "backends/cpu/resampling.h"

#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"

#include <algorithm>
#include <ranges>

namespace placelens::cpu {
namespace {

/// Resamples the middle axis of an outerSize × inputLength × innerSize tensor.
struct AxisPass
{
    std::int64_t outerSize = 1;
    std::int64_t inputLength = 1;
    std::int64_t innerSize = 1;
    std::vector<std::vector<Tap>> taps;
    float fillValue = 0;

    std::int64_t getResultFloatCount() const { return outerSize * std::ssize(taps) * innerSize; }

    void operator()(const float* input, float* result) const
    {
        const std::int64_t outputLength = std::ssize(taps);
        parallelFor(outerSize * outputLength, innerSize + 4, [&](std::int64_t begin, std::int64_t end) {
            const float* inputSlice = input + begin / outputLength * inputLength * innerSize;
            for (std::int64_t workItem = begin, index = begin % outputLength; workItem < end; ++workItem) {
                interpolateTaps(taps[static_cast<std::size_t>(index)], inputSlice, result + workItem * innerSize);
                if (++index == outputLength) {
                    index = 0;
                    inputSlice += inputLength * innerSize;
                }
            }
        });
    }

    void interpolateTaps(std::span<const Tap> outputTaps, const float* inputSlice, float* target) const
    {
        if (outputTaps.empty()) {
            std::fill_n(target, innerSize, fillValue);
        } else if (innerSize < 8) {
            for (std::int64_t i = 0; i < innerSize; ++i) {
                float sum = -0.0F;
                for (const Tap& tap : outputTaps)
                    sum += tap.weight * inputSlice[tap.index * innerSize + i];
                target[i] = sum;
            }
        } else {
            applyPointwise({Pointwise::Linear, outputTaps[0].weight, -0.0F},
                           {inputSlice + outputTaps[0].index * innerSize}, {}, {target}, {1, innerSize});
            for (const Tap& tap : outputTaps.subspan(1))
                applyPointwise({Pointwise::Add, tap.weight}, {target}, {inputSlice + tap.index * innerSize}, {target},
                               {1, innerSize});
        }
    }

    bool isIdentity() const
    {
        const auto isIdentityTap = [](const std::vector<Tap>& outputTaps, std::int64_t index) {
            return outputTaps.size() == 1 && outputTaps[0].index == index && outputTaps[0].weight == 1;
        };
        return std::ranges::equal(taps, std::views::iota(std::int64_t{0}, inputLength), isIdentityTap);
    }
};

} // namespace

Kernel makeResampling(const KernelContext& context, const Node& node, const TapFunction& computeTaps, float fillValue)
{
    const Operand input = asFloat32(context, node.getInput(0));
    const Shape& shape = context.graph.getShape(input.value);
    Kernel kernel{
        .name = "cpu:resample", .inputs = {input}, .outputs = {{.value = node.getOutput(0), .format = input.format}}};

    // Resample the innermost axis first: it is the slowest, and upsampling other axes would multiply its row count.
    std::vector<AxisPass> passes;
    std::int64_t outerSize = getElementCount(shape);
    std::int64_t innerSize = 1;
    for (const std::int64_t axis : getAxisOrder(shape.size(), input.format.channelsLast) | std::views::reverse) {
        outerSize /= shape[axis];
        AxisPass pass{
            .outerSize = outerSize, .inputLength = shape[axis], .innerSize = innerSize, .fillValue = fillValue};
        for (std::int64_t index = 0; index < context.graph.getShape(node.getOutput(0))[axis]; ++index)
            pass.taps.push_back(computeTaps(static_cast<std::size_t>(axis), index));
        innerSize *= std::ssize(pass.taps);
        if (!pass.isIdentity())
            passes.push_back(std::move(pass));
    }
    if (passes.empty())
        return kernel;

    for (const AxisPass& pass : std::span(passes).first(passes.size() - 1))
        kernel.scratchBytes += static_cast<std::size_t>(pass.getResultFloatCount()) * sizeof(float);
    kernel.run = [passes = std::move(passes)](const Frame& frame) {
        const float* source = frame.inputs[0].as<float>();
        auto* scratch = frame.scratch.as<float>();
        for (const AxisPass& pass : std::span(passes).first(passes.size() - 1)) {
            pass(source, scratch);
            source = scratch;
            scratch += pass.getResultFloatCount();
        }
        passes.back()(source, frame.outputs[0].as<float>());
    };
    return kernel;
}

} // namespace placelens::cpu
