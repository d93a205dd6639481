#include "tests/app/gui/driver/block_model.h"

#include "tests/support/models.h"

#include <fmt/format.h>

namespace placelens::test {

QString writeBlockModel(int blockCount)
{
    constexpr std::string_view kBlockTemplate = R"(
        ["/layer.{0}/norm/LayerNorm"] n{0} = LayerNormalization(x{0}, scale)
        ["/layer.{0}/attention/query"] q{0} = MatMul(n{0}, wq)
        ["/layer.{0}/attention/key"] k{0} = MatMul(n{0}, wk)
        ["/layer.{0}/attention/Transpose"] t{0} = Transpose(k{0})
        ["/layer.{0}/attention/scores"] s{0} = MatMul(q{0}, t{0})
        ["/layer.{0}/attention/mask"] m{0} = Add(s{0}, mask)
        ["/layer.{0}/attention/Softmax"] p{0} = Softmax(m{0})
        ["/layer.{0}/attention/context"] c{0} = MatMul(p{0}, n{0})
        ["/layer.{0}/Tanh"] a{0} = Tanh(c{0})
        ["/layer.{0}/residual"] x{1} = Add(a{0}, x{0}))";
    std::string modelText =
        fmt::format("blocks (float[seq,128] x0, float[seq,seq] mask) => (float[seq,128] x{}) {{", blockCount);
    for (int blockIndex = 0; blockIndex < blockCount; ++blockIndex)
        modelText += fmt::format(kBlockTemplate, blockIndex, blockIndex + 1);
    return QString::fromStdString(
        writeModel(modelText + "}", {{"wq", {128, 128}}, {"wk", {128, 128}}, {"scale", {128}}}).string());
}

} // namespace placelens::test
