#include "resources/samples/model_builder.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace placelens::samples {
namespace {

constexpr std::int64_t kVocabularySize = 4096;
constexpr std::int64_t kMaxSequenceLength = 2048;
constexpr std::int64_t kHiddenSize = 256;
constexpr std::int64_t kHeadCount = 4;
constexpr std::int64_t kHeadSize = kHiddenSize / kHeadCount;
constexpr int kLayerCount = 4;

std::string addLinear(ModelBuilder& model, const std::string& scope, const std::string& x, std::int64_t inputSize,
                      std::int64_t outputSize)
{
    model.setScope(scope);
    return model.addNode("Add",
                         {model.addNode("MatMul", {x, model.addScaledWeight({inputSize, outputSize}, inputSize)}),
                          model.addWeight({outputSize}, 0.1F)});
}

std::string addResidualLayerNorm(ModelBuilder& model, const std::string& scope, const std::string& x,
                                 const std::string& y)
{
    model.setScope(scope);
    return model.addNode("LayerNormalization", {model.addNode("Add", {x, y}), model.addWeight({kHiddenSize}, 0.1F, 1),
                                                model.addWeight({kHiddenSize}, 0.1F)});
}

/// Preserves the batch and sequence axes as an exporter does, by reading them from the shape of `x`.
std::string reshapeTrailingDims(ModelBuilder& model, const std::string& x, const Shape& trailingDims)
{
    const std::string leadingDims = model.addNode("Shape", {x}, {{"end", 2}});
    return model.addNode("Reshape",
                         {x, model.addNode("Concat", {leadingDims, model.addInts(trailingDims)}, {{"axis", 0}})});
}

std::string addAttention(ModelBuilder& model, const std::string& scope, const std::string& x, const std::string& mask)
{
    const auto projectHeads = [&](const char* moduleName, const Shape& permutation) {
        const std::string projection =
            addLinear(model, fmt::format("{}/{}", scope, moduleName), x, kHiddenSize, kHiddenSize);
        return model.addNode("Transpose", {reshapeTrailingDims(model, projection, {kHeadCount, kHeadSize})},
                             {{"perm", permutation}});
    };
    const std::string query = projectHeads("query", {0, 2, 1, 3});
    const std::string key = projectHeads("key", {0, 2, 3, 1});
    const std::string value = projectHeads("value", {0, 2, 1, 3});

    model.setScope(scope);
    const std::string scores =
        model.addNode("Div", {model.addNode("MatMul", {query, key}), model.addScalar(std::sqrt(float{kHeadSize}))});
    const std::string weights = model.addNode("Softmax", {model.addNode("Add", {scores, mask})}, {{"axis", -1}});
    const std::string context =
        model.addNode("Transpose", {model.addNode("MatMul", {weights, value})}, {{"perm", Shape{0, 2, 1, 3}}});
    return addLinear(model, scope + "/output", reshapeTrailingDims(model, context, {kHiddenSize}), kHiddenSize,
                     kHiddenSize);
}

std::string addFeedForward(ModelBuilder& model, const std::string& scope, const std::string& x)
{
    const std::string intermediate = addLinear(model, scope + "/up", x, kHiddenSize, 4 * kHiddenSize);
    model.setScope(scope + "/gelu");
    const std::string erf =
        model.addNode("Erf", {model.addNode("Div", {intermediate, model.addScalar(std::numbers::sqrt2_v<float>)})});
    const std::string gatedIntermediate =
        model.addNode("Mul", {intermediate, model.addNode("Add", {erf, model.addScalar(1)})});
    return addLinear(model, scope + "/down", model.addNode("Mul", {gatedIntermediate, model.addScalar(0.5F)}),
                     4 * kHiddenSize, kHiddenSize);
}

} // namespace

void buildEncoder(ModelBuilder& model)
{
    const std::string inputIds = model.addInput("input_ids", DataType::Int64, {"batch", "seq"});
    const std::string attentionMask = model.addInput("attention_mask", DataType::Int64, {"batch", "seq"});

    model.setScope("mask");
    const std::string expandedMask =
        model.addNode("Cast", {model.addNode("Unsqueeze", {attentionMask, model.addInts({1, 2})})}, {{"to", 1}});
    const std::string mask =
        model.addNode("Mul", {model.addNode("Sub", {model.addScalar(1), expandedMask}), model.addScalar(-1e4F)});

    model.setScope("embeddings");
    const std::string length = model.addNode("Shape", {inputIds}, {{"start", 1}});
    const std::string positionEmbeddings =
        model.addNode("Slice", {model.addWeight({kMaxSequenceLength, kHiddenSize}, 0.5F), model.addInts({0}), length});
    std::string x = addResidualLayerNorm(
        model, "embeddings", model.addNode("Gather", {model.addWeight({kVocabularySize, kHiddenSize}, 1), inputIds}),
        positionEmbeddings);

    for (int layer = 0; layer < kLayerCount; ++layer) {
        const auto formatScope = [layer](std::string_view moduleName) {
            return fmt::format("layer.{}/{}", layer, moduleName);
        };
        x = addResidualLayerNorm(model, formatScope("attention_norm"), x,
                                 addAttention(model, formatScope("attention"), x, mask));
        x = addResidualLayerNorm(model, formatScope("mlp_norm"), x, addFeedForward(model, formatScope("mlp"), x));
    }
    model.addOutput("hidden_states", {"batch", "seq", kHiddenSize});
}

} // namespace placelens::samples
