#include "backends/cpu/calibration/networks.h"

namespace placelens::cpu {
namespace {

std::string addInt4Layer(NetworkBuilder& builder, const std::string& x, std::int64_t tokenCount, std::int64_t inputSize,
                         std::int64_t outputSize)
{
    constexpr std::int64_t kBlockSize = 32;
    constexpr double kPackedInt4Weights = 0x97; // 9 and 7: the zero point ± 1, so that sums stay small.
    builder.recordLayerCost(inputSize * outputSize / 6,
                            6 * tokenCount); // With its scale, a weight is 1/6 the size of a float.
    return builder.addNode(
        "com.microsoft.MatMulNBits <K = {}, N = {}, bits = 4, block_size = {}, accuracy_level = {}> ({}, {}, {})",
        inputSize, outputSize, kBlockSize, builder.sampleBernoulli(0.7) ? 4 : 0, x,
        builder.addFilledTensor({outputSize, inputSize / kBlockSize, kBlockSize / 2}, kPackedInt4Weights, "uint8"),
        builder.addFilledTensor({outputSize * inputSize / kBlockSize}, 0.05));
}

} // namespace

std::string addDecoder(NetworkBuilder& builder, const NetworkBudget& budget, std::int64_t tokenCount)
{
    std::int64_t width = builder.sampleSize(256, 1024, 32);
    std::string x = builder.addInput("float", {1, tokenCount, width});
    while (!budget.isExhaustedBy(builder)) {
        const std::int64_t headSize = builder.sampleChoice({64, 64, 128});
        const std::int64_t kvHeadCount = builder.sampleSize(1, 6);
        const std::int64_t headCount = kvHeadCount * builder.sampleSize(1, 4);
        const std::int64_t pastLength = tokenCount == 1 ? builder.sampleSize(16, 1500) : 0;
        const Shape cacheShape{1, kvHeadCount, pastLength, headSize};
        const std::string packedQkv =
            addInt4Layer(builder, x, tokenCount, width, (headCount + 2 * kvHeadCount) * headSize);
        const std::string rotaryCache = builder.addFilledTensor({pastLength + tokenCount, headSize / 2}, 0.7);
        x = builder
                .addNodeWithOutputs(
                    3, fmt::format(
                           "com.microsoft.GroupQueryAttention <num_heads = {0}, kv_num_heads = {1}, do_rotary = 1> "
                           R"(({2}, "", "", {3}, {4}, {5}, {6}, {7}, {7}))",
                           headCount, kvHeadCount, packedQkv, builder.addInput("float", cacheShape),
                           builder.addInput("float", cacheShape),
                           builder.addFilledTensor({1}, static_cast<double>(pastLength + tokenCount - 1), "int32"),
                           builder.addFilledTensor({1}, static_cast<double>(pastLength + tokenCount), "int32"),
                           rotaryCache))
                .front();
        const std::int64_t hiddenSize = builder.sampleSize(512, 4096, 32);
        width = builder.sampleSize(256, 2048, 32);
        x = addInt4Layer(builder, addInt4Layer(builder, x, tokenCount, headCount * headSize, hiddenSize), tokenCount,
                         hiddenSize, width);
        x = builder.addNode("com.microsoft.SkipSimplifiedLayerNormalization({}, {}, {})", x,
                            builder.addInput("float", {1, tokenCount, width}), builder.addFilledTensor({width}, 0.9));
    }
    return x;
}

} // namespace placelens::cpu
