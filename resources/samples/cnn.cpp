#include "resources/samples/model_builder.h"

#include <fmt/format.h>

namespace placelens::samples {
namespace {

struct ConvShape
{
    std::int64_t inputChannels;
    std::int64_t outputChannels;
    std::int64_t kernelSize;
    std::int64_t stride = 1;
    std::int64_t groups = 1;
};

std::string addConvBatchNorm(ModelBuilder& model, const std::string& x, const ConvShape& conv)
{
    const std::int64_t channelsPerGroup = conv.inputChannels / conv.groups;
    const std::string weights =
        model.addScaledWeight({conv.outputChannels, channelsPerGroup, conv.kernelSize, conv.kernelSize},
                              channelsPerGroup * conv.kernelSize * conv.kernelSize);
    const std::string y = model.addNode("Conv", {x, weights},
                                        {{"kernel_shape", Shape(2, conv.kernelSize)},
                                         {"strides", Shape(2, conv.stride)},
                                         {"pads", Shape(4, conv.kernelSize / 2)},
                                         {"group", conv.groups}});
    return model.addNode("BatchNormalization",
                         {y, model.addWeight({conv.outputChannels}, 0.2F, 1),
                          model.addWeight({conv.outputChannels}, 0.1F), model.addWeight({conv.outputChannels}, 0.1F),
                          model.addWeight({conv.outputChannels}, 0.2F, 1)});
}

std::string addConvBatchNormRelu(ModelBuilder& model, const std::string& x, const ConvShape& conv)
{
    return model.addNode("Relu", {addConvBatchNorm(model, x, conv)});
}

} // namespace

void buildCnn(ModelBuilder& model)
{
    constexpr std::int64_t classCount = 100;
    std::int64_t channels = 32;
    const std::string image = model.addInput("image", DataType::Float32, {1, 3, 128, 128});
    model.setScope("stem");
    std::string x = model.addNode("MaxPool", {addConvBatchNormRelu(model, image, {3, channels, 3})},
                                  {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});

    for (int stage = 0; stage < 3; ++stage, channels *= 2) {
        model.setScope(fmt::format("stage.{}/residual", stage));
        const std::string branch =
            addConvBatchNorm(model, addConvBatchNormRelu(model, x, {channels, channels, 3}), {channels, channels, 3});
        x = model.addNode("Relu", {model.addNode("Add", {branch, x})});

        // The NNPA does not support depthwise convolution, so this forces a CPU fallback in the plan.
        model.setScope(fmt::format("stage.{}/downsample", stage));
        x = addConvBatchNormRelu(model, x, {channels, channels, 3, 2, channels});
        x = addConvBatchNormRelu(model, x, {channels, 2 * channels, 1});
    }

    model.setScope("classifier");
    const std::string features = model.addNode("Flatten", {model.addNode("GlobalAveragePool", {x})});
    const std::string logits = model.addNode(
        "Gemm",
        {features, model.addScaledWeight({classCount, channels}, channels), model.addWeight({classCount}, 0.1F)},
        {{"transB", 1}});
    model.addNode("Softmax", {logits});
    model.addOutput("probabilities", {1, classCount});
}

} // namespace placelens::samples
