#include "resources/samples/model_builder.h"

#include <fmt/format.h>

namespace placelens::samples {

/// Scores each of a card's last seven transactions, from their encoded features.
void buildFraudLstm(ModelBuilder& model)
{
    constexpr std::int64_t sequenceLength = 7;
    constexpr std::int64_t hiddenSize = 200;
    std::int64_t featureCount = 204;
    std::string x = model.addInput("transactions", DataType::Float32, {sequenceLength, "batch", featureCount});

    for (int layer = 0; layer < 2; ++layer, featureCount = hiddenSize) {
        model.setScope(fmt::format("lstm.{}", layer));
        const std::string states =
            model.addNode("LSTM",
                          {x, model.addScaledWeight({1, 4 * hiddenSize, featureCount}, featureCount),
                           model.addScaledWeight({1, 4 * hiddenSize, hiddenSize}, hiddenSize),
                           model.addWeight({1, 8 * hiddenSize}, 0.1F)},
                          {{"hidden_size", hiddenSize}});
        x = model.addNode("Squeeze", {states, model.addInts({1})});
    }

    model.setScope("score");
    model.addNode(
        "Sigmoid",
        {model.addNode("Add", {model.addNode("MatMul", {x, model.addScaledWeight({hiddenSize, 1}, hiddenSize)}),
                               model.addWeight({1}, 0.1F)})});
    model.addOutput("fraud_probability", {sequenceLength, "batch", 1});
}

} // namespace placelens::samples
