#include "tests/support/decoder_model.h"

#include "tests/support/models.h"

namespace placelens::test {

std::filesystem::path writeDecoderModel()
{
    return writeModel(
        R"(
        g (int64[batch,seq] input_ids, int64[batch,"past + 1"] attention_mask, int64[batch,seq] position_ids,
           float[batch,past,64] "past_key_values.0.key", float[batch,past,64] "past_key_values.0.value")
        => (float[] logits, float[] "present.0.key", float[] "present.0.value") <int64[1] one = {1}> {
            word = Gather(words, input_ids)
            position = Gather(positions, position_ids)
            x = Add(word, position)
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            "present.0.key" = Concat<axis = 1>("past_key_values.0.key", k)
            "present.0.value" = Concat<axis = 1>("past_key_values.0.value", v)
            keys = Transpose<perm = [0, 2, 1]>("present.0.key")
            scores = MatMul(q, keys)
            row = Unsqueeze(attention_mask, one)
            mask = Cast<to = 1>(row)
            masked = Mul(scores, mask)
            weights = Softmax(masked)
            logits = MatMul(weights, "present.0.value")
        })",
        {{"words", {100, 64}}, {"positions", {512, 64}}, {"wq", {64, 64}}, {"wk", {64, 64}}, {"wv", {64, 64}}});
}

} // namespace placelens::test
