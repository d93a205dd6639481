#include "tests/backends/cpu/checked_run.h"
#include "tests/support/errors.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>
#include <ranges>

namespace placelens::test {
namespace {

using testing::ElementsAre;

std::string makeRandomByteConstant(const Shape& shape, std::mt19937& generator)
{
    std::vector<unsigned> bytes(static_cast<std::size_t>(getElementCount(shape)));
    std::ranges::generate(bytes, [&] { return generator() % 256; });
    return fmt::format("Constant<value = uint8[{}] {{{}}}>()", fmt::join(shape, ","), fmt::join(bytes, ","));
}

TEST(Int4MatMulTest, MatchesOnnxRuntimeOnUnalignedShapesAtBothAccuracyLevels)
{
    std::mt19937 generator(7);
    const auto drawInteger = [&](unsigned maxValue) { return static_cast<std::int64_t>(1 + generator() % maxValue); };
    for (int iteration = 0; iteration < 24; ++iteration) {
        const std::int64_t rows = iteration % 5 == 0 ? 1 : drawInteger(14);
        const std::int64_t depth = drawInteger(200);
        const std::int64_t columns = drawInteger(90);
        const std::int64_t blockSize = 16 << (iteration / 2 % 4);
        const std::int64_t blockCount = (depth + blockSize - 1) / blockSize;
        const int accuracyLevel = iteration % 2 == 0 ? 4 : 0;
        const bool hasOptionalInputs = iteration % 3 == 0;
        const std::string body =
            fmt::format("w = {} z = {} y = com.microsoft.MatMulNBits<K = {}, N = {}, bits = 4, "
                        "block_size = {}, accuracy_level = {}>(x, w, s{})",
                        makeRandomByteConstant({columns, blockCount, blockSize / 2}, generator),
                        makeRandomByteConstant({columns * ((blockCount + 1) / 2)}, generator), depth, columns,
                        blockSize, accuracyLevel, hasOptionalInputs ? R"(, z, "", b)" : "");
        const auto graph = makeGraph(formatGraphText(fmt::format("float[1,{},{}] x", rows, depth), body),
                                     {{"s", {columns * blockCount}}, {"b", {columns}}});
        SCOPED_TRACE(iteration);
        // On CPUs where ONNX Runtime has no int8 kernel, it does not quantize the activations.
        EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph, {}, accuracyLevel == 4 ? 2e-2 : kKernelTolerance)),
                    ElementsAre(accuracyLevel == 4 ? "cpu:gemm_int4:int8" : "cpu:gemm_int4:f32"));
    }
}

struct KvCacheCase
{
    std::int64_t tokenCount = 1;
    std::int64_t cacheCapacity = 0;
    std::vector<std::int64_t> sequenceLengths; // One for each sequence, including its new tokens.
    std::string attributes;
    std::int64_t rotaryPairCount = 0;
    bool isPacked = false;

    std::shared_ptr<const Graph> buildGraph(const std::string& suffix = "",
                                            std::string_view outputs = "y,keys,values") const
    {
        const std::size_t batchSize = sequenceLengths.size();
        const std::string inputs = fmt::format("float[{0},{1},{2}] q, float[{0},{1},64] k, float[{0},{1},64] v, "
                                               "float[{0},2,{3},32] pk, float[{0},2,{3},32] pv",
                                               batchSize, tokenCount, isPacked ? 320 : 192, cacheCapacity);
        const std::string body = fmt::format(
            "last = Constant<value = int32[{}] {{{}}}>() total = Constant<value = int32 {{{}}}>()"
            " y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2, do_rotary = "
            "{}{}>(q, {}, pk, pv, last, total{})",
            batchSize,
            fmt::join(sequenceLengths | std::views::transform([](std::int64_t length) { return length - 1; }), ","),
            std::ranges::max(sequenceLengths), rotaryPairCount > 0 ? 1 : 0, attributes, isPacked ? R"("", "")" : "k, v",
            rotaryPairCount > 0 ? ", cos, sin" : "");
        return makeGraph(formatGraphText(inputs, body + suffix, outputs),
                         {{"cos", {128, rotaryPairCount}}, {"sin", {128, rotaryPairCount}}});
    }
};

TEST(CachedAttentionTest, MatchesOnnxRuntimeInPrefillAndDecode)
{
    const std::map<std::string, KvCacheCase> cases = {
        {"prompt", {70, 0, {70, 70}}},
        {"token", {1, 41, {42, 17}, ", scale = 0.3", 16}},
        {"prompt continuation", {27, 20, {47}, "", 8, true}},
        {"cache with spare capacity", {1, 64, {20}, "", 16, true}},
        {"sliding window", {50, 0, {50}, ", local_window_size = 9"}},
    };
    for (const auto& [name, testCase] : cases) {
        SCOPED_TRACE(name);
        EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(testCase.buildGraph())), ElementsAre("cpu:cached_attention"));
    }
}

TEST(CachedAttentionTest, PaddedPromptMatchesOnnxRuntimeOutsidePadding)
{
    // ONNX Runtime computes the rows of padding tokens from uninitialized memory.
    const auto graph = KvCacheCase{30, 0, {30, 11}, "", 16}.buildGraph(R"(
        lengths = Constant<value_ints = [41, 19]>()  shape = Constant<value_ints = [60, -1]>()
        rows = Reshape(y, shape)  tokens, padding = Split(rows, lengths))",
                                                                       "tokens,keys,values");
    EXPECT_THAT(getKernelNames(runAndVerifyOnCpu(graph)), ElementsAre("cpu:cached_attention", "cpu:copy"));
}

TEST(CachedAttentionTest, RejectsSequenceLengthAboveCacheCapacity)
{
    EXPECT_THAT(captureErrorMessage([] { runAndVerifyOnCpu(KvCacheCase{1, 4, {100}}.buildGraph()); }),
                testing::HasSubstr("a cache of 4"));
}

TEST(SkipNormTest, MatchesOnnxRuntimeWithAndWithoutOptionalOperands)
{
    const Weights weights = {{"gamma", {37}}, {"beta", {37}}, {"bias", {37}}};
    const auto runAndListKernels = [&](std::string_view body, std::string_view outputs) {
        return getKernelNames(runAndVerifyOnCpu(
            makeGraph(formatGraphText("float[2,300,37] x, float[2,300,37] s", body, outputs), weights)));
    };
    EXPECT_THAT(runAndListKernels("y = com.microsoft.SkipLayerNormalization(x, s, gamma, beta, bias)", "y"),
                ElementsAre("cpu:skip_norm"));
    EXPECT_THAT(
        runAndListKernels(
            R"(y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, s, gamma, bias))",
            "y,sum"),
        ElementsAre("cpu:skip_norm"));
    EXPECT_THAT(runAndListKernels("y = SimplifiedLayerNormalization(x, gamma)", "y"), ElementsAre("cpu:rms_norm"));
}

} // namespace
} // namespace placelens::test
