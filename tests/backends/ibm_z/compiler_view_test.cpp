#include "backends/ibm_z/nnpa_device.h"
#include "core/model/node_names.h"
#include "tests/support/errors.h"
#include "tests/support/z_model.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Returns the op types of `model`, such as "Conv Relu Mul+Mul", with "-" for a removed op.
std::string formatCompilerOps(const ZModel& model)
{
    std::vector<std::string> ops;
    ops.reserve(model.view.ops.size());
    for (const ibm_z::CompilerOp& op : model.view.ops)
        ops.push_back(op.isRemoved() ? "-" : fmt::to_string(fmt::join(op.types, "+")));
    return fmt::to_string(fmt::join(ops, " "));
}

std::vector<std::string> formatFusedOps(const Report& report)
{
    std::vector<std::string> fusedOps;
    for (const OpRow& row : report.ops) {
        if (row.isAnchor())
            fusedOps.push_back(fmt::format("{} on {}", row.fusionPattern.empty() ? row.opType : row.fusionPattern,
                                           toString(row.device)));
    }
    return fusedOps;
}

constexpr std::string_view kDecomposedGelu = R"(
    g (float[64,256] x) => (float[] y) <float root = {1.41421354}, float one = {1}, float half = {0.5}> {
        a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half) })";

constexpr std::string_view kMatMulWithBias = R"(
    g (float[2,64,256] x) => (float[] y) { [product] t = MatMul(x, w) [bias] y = Add(t, b) })";
const Weights kMatMulWithBiasWeights = {{"w", {256, 256}}, {"b", {256}}};

TEST(CompilerViewTest, RewritesSingleNodes)
{
    const ZModel model(R"(
        g (float[2,4,8,8] x) => (float[] y) <float three = {3}, float one = {1}, float root = {0.5}> {
            a = Pow(x, three) b = Sub(a, c) d = Mul(b, one) e = Sum(d, x, x) f = Pow(e, root)
            h = BatchNormalization(f, s, s, s, s) i = Identity(h) y = GlobalAveragePool(i) })",
                       {{"c", {8}}, {"s", {4}}});
    EXPECT_EQ(formatCompilerOps(model), "Mul+Mul Add - Add+Add Pow Mul+Add - ReduceMeanV13");
}

TEST(CompilerViewTest, MergesConvWithBatchNormAndFusesRelu)
{
    const ZModel model(R"(g (float[1,64,32,32] x) => (float[] y) {
                              a = Conv<pads = [1, 1, 1, 1]>(x, w) b = BatchNormalization(a, s, s, s, s) y = Relu(b) })",
                       {{"w", {64, 64, 3, 3}}, {"s", {64}}});
    EXPECT_EQ(formatCompilerOps(model), "Conv Relu");
    EXPECT_THAT(formatFusedOps(model.makeReport(Policy::Optimal)),
                ElementsAre("Conv + BatchNormalization + Relu on nnpa"));
    EXPECT_THAT(formatFusedOps(model.makeReport(Policy::Cpu)),
                ElementsAre("Conv + BatchNormalization on cpu", "Relu on cpu"));
}

TEST(CompilerViewTest, MergesRank2MatMulAndBiasIntoGemm)
{
    EXPECT_EQ(formatCompilerOps(ZModel("g (float[4,256] x) => (float[] y) { t = MatMul(x, w) y = Add(b, t) }",
                                       kMatMulWithBiasWeights)),
              "Gemm");
    EXPECT_EQ(
        formatCompilerOps(ZModel("g (float[4,256] x) => (float[] y, float[] t) { t = MatMul(x, w) y = Add(b, t) }",
                                 kMatMulWithBiasWeights)),
        "MatMul Add");
}

TEST(CompilerViewTest, FusesAcrossRemovedOps)
{
    EXPECT_EQ(
        formatCompilerOps(ZModel("g (float[4,256] x) => (float[] y) { t = MatMul(x, w) u = Identity(t) y = Add(u, b) }",
                                 kMatMulWithBiasWeights)),
        "Gemm");
    const ZModel model("g (float[1,64,32,32] x) => (float[] y) { a = Conv(x, w) b = Dropout(a) y = Relu(b) }",
                       {{"w", {64, 64, 3, 3}}});
    EXPECT_THAT(formatFusedOps(model.makeReport(Policy::Optimal)), ElementsAre("Conv + Dropout + Relu on nnpa"));
    EXPECT_THAT(model.placeNodes(Policy::Optimal, {{"type:Relu", Device::Cpu}}), Each(Device::Cpu));
}

TEST(CompilerViewTest, RecomposesQuantizedMatMul)
{
    const ZModel model(R"(g (int8[64,64] a, int8[64,64] b) => (int8[] y) <float s = {0.1}, int8 z = {0}> {
        p = DequantizeLinear(a, s, z) q = DequantizeLinear(b, s, z) t = MatMul(p, q) y = QuantizeLinear(t, s, z) })",
                       {});
    EXPECT_EQ(formatCompilerOps(model), "QLinearMatMul");
    EXPECT_THAT(model.placeNodes(Policy::Qualifying), Each(ibm_z::kNnpa));
}

TEST(CompilerViewTest, RecomposedGeluIsLegalOnlyOnZ17)
{
    EXPECT_THAT(formatFusedOps(ZModel(kDecomposedGelu, {}).makeReport(Policy::Qualifying)),
                ElementsAre("Gelu on nnpa"));
    EXPECT_THAT(formatFusedOps(ZModel(kDecomposedGelu, {}, {"z16"}).makeReport(Policy::Qualifying)),
                ElementsAre("Gelu on cpu"));
}

TEST(CompilerViewTest, RecomposesLayerNormOnlyUpToOpset17)
{
    const auto makeLayerNormText = [](std::string_view meanOfX, std::string_view meanOfSquares) {
        return fmt::format(
            R"(g (float[4,8] x) => (float[] y) <float two = {{2}}, float tiny = {{1e-5}}, int64[1] last = {{-1}}> {{
            m = {} d = Sub(x, m) q = Pow(d, two) v = {} e = Add(v, tiny) r = Sqrt(e) n = Div(d, r) t = Mul(n, s) y = Add(t, b) }})",
            meanOfX, meanOfSquares);
    };
    const Weights weights = {{"s", {8}}, {"b", {8}}};
    EXPECT_EQ(formatCompilerOps(
                  ZModel(makeLayerNormText("ReduceMean<axes = [-1]>(x)", "ReduceMean<axes = [-1]>(q)"), weights)),
              "LayerNormalization");
    EXPECT_EQ(formatCompilerOps(
                  ZModel(makeLayerNormText("ReduceMean(x, last)", "ReduceMean(q, last)"), weights, {.opset = 18})),
              "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul Add");
}

TEST(CompilerViewTest, FusesTransposeOnlyOnZ17)
{
    constexpr std::string_view text =
        "g (float[2,64,64] x) => (float[] y) { t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(x, t) }";
    EXPECT_THAT(formatFusedOps(ZModel(text, {}).makeReport(Policy::Qualifying)),
                ElementsAre("Transpose + MatMul on nnpa"));
    EXPECT_THAT(formatFusedOps(ZModel(text, {}, {"z16"}).makeReport(Policy::Qualifying)),
                ElementsAre("Transpose on cpu", "MatMul on nnpa"));
}

TEST(CompilerViewTest, FusesBiasThatIsIllegalUnfused)
{
    const ZModel model("g (float[n,64,256] x) => (float[] y) { t = MatMul(x, w) y = Add(t, b) }",
                       kMatMulWithBiasWeights, {.dims = {{"n", 2}}, .dynamicDims = {"n"}});
    EXPECT_THAT(formatFusedOps(model.makeReport(Policy::Optimal)), ElementsAre("MatMul + Add on nnpa"));
    EXPECT_THAT(captureErrorMessage([&] {
                    model.placeNodes(Policy::Optimal, {{"type:MatMul", Device::Cpu}, {"type:Add", ibm_z::kNnpa}});
                }),
                HasSubstr("only as part of MatMul + Add"));
}

TEST(CompilerViewTest, InsertsTransfersForStickLayoutChange)
{
    const ZModel model("g (float[1,4,8,8] x) => (float[] y) { a = Conv(x, w) b = Tanh(a) y = Softmax(b) }",
                       {{"w", {4, 4, 1, 1}}});
    std::vector<std::string> transfers;
    for (const TransferRow& row : model.makeReport(Policy::Qualifying).transfers)
        transfers.push_back(fmt::format("{} to {}, {}", row.tensorName, toString(row.to), row.layout));
    EXPECT_THAT(transfers, ElementsAre("x to nnpa, NHWC", "b to cpu, NHWC", "b to nnpa, 3DS", "y to cpu, 3DS"));
}

TEST(FusionPinTest, CpuPinOnAnyMemberKeepsFusionOnCpuUnderEveryPolicy)
{
    for (const ZModel& model : {ZModel(kMatMulWithBias, kMatMulWithBiasWeights), ZModel(kDecomposedGelu, {})}) {
        ASSERT_THAT(model.placeNodes(Policy::Optimal), Each(ibm_z::kNnpa));
        for (NodeId node = 0; node < model.graph->nodes.size(); ++node) {
            for (const Policy policy : listZPolicies())
                EXPECT_THAT(model.placeNodes(policy, {pinNode(*model.graph, node, Device::Cpu)}), Each(Device::Cpu));
        }
    }
}

TEST(FusionPinTest, PinsThatSplitFusionAreBothApplied)
{
    const Report report = ZModel(kMatMulWithBias, kMatMulWithBiasWeights)
                              .makeReport(Policy::Optimal, {{"product", ibm_z::kNnpa}, {"bias", Device::Cpu}});
    EXPECT_THAT(formatFusedOps(report), ElementsAre("MatMul on nnpa", "Add on cpu"));
}

TEST(NodeNamesTest, ReplacesOnlyAmbiguousNames)
{
    const auto graph = makeGraph(R"(g (float[4] x) => (float[4] y) {
        ["fc"] a = Relu(x) ["fc"] b = Relu(a) c = Relu(b) ["act"] d = Relu(c) ["pre-act"] e = Relu(d) ["up-down"] y = Relu(e) })");
    EXPECT_THAT(makeAddressableNames(*graph), ElementsAre("fc.n0", "fc.n1", "Relu.n2", "act", "pre.act.n4", "up-down"));
}

} // namespace
} // namespace placelens::test
