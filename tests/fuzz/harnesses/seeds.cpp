#include "tests/fuzz/harnesses/seeds.h"

#include "backends/cpu/cost/host_features.h"
#include "backends/ibm_z/config/config_writer.h"
#include "backends/ibm_z/nnpa_device.h"
#include "backends/opencl/tuning/tuned_tiles_file.h"
#include "core/base/files.h"
#include "core/cost/calibration_file.h"
#include "core/model/node_names.h"
#include "core/model/tensor_file.h"
#include "core/report/placement_json.h"

#include <fmt/format.h>

namespace placelens::fuzz {

using test::makeScratchPath;
using test::writeModel;

const test::ZModel& getSeedModel()
{
    static const test::ZModel model(R"(g (float[n,4,8,8] x, float[n,4,8,8] z) => (float[] y) {
        [conv] a = Conv(x, w) [bn] b = BatchNormalization(a, s, s, s, s) [act] c = Relu(b)
        ["neg, a"] d = Neg(c) [sum_1] e = Add(d, z) [fc] f = MatMul(e, m) y = Softmax(f) })",
                                    {{"w", {4, 4, 1, 1}}, {"s", {4}}, {"m", {8, 8}}},
                                    {.dims = {{"n", 2}}, .dynamicDims = {"n"}});
    return model;
}

Seeds makeModelSeeds()
{
    const auto serializeModel = [](std::string_view text, const test::Weights& weights = {}) {
        return readFile(writeModel(text, weights));
    };
    return {
        serializeModel(R"(g (float[n,4,8,8] x) => (float[] y) { a = Conv<pads = [1,1,1,1], strides = [2,2]>(x, w, s)
            b = BatchNormalization(a, s, s, s, s) c = MaxPool<kernel_shape = [2,2], ceil_mode = 1>(b) d = Flatten(c)
            y = Gemm<transB = 1>(d, m) })",
                       {{"w", {4, 4, 3, 3}}, {"s", {4}}, {"m", {8, 36}}}),
        serializeModel(R"(g (float[n,seq,8] x) => (float[] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
            s = Shape(x) b = Gather(s, first) t = Concat<axis = 0>(b, rest) r = Reshape(x, t) k = ConstantOfShape(b)
            nz = NonZero(s) u = Unsqueeze(k, rest) y = Add(r, u) })"),
        serializeModel(R"(g (float[2,4] x, bool c) => (float[] y) <int64 trips = {3}> {
            a = If<then_branch = t () => (float[] p) { p = Relu(x) }, else_branch = e () => (float[] q) { q = Neg(x) }>(c)
            y = Loop<body = b (int64 i, bool go, float[2,4] v) => (bool on, float[] w) { on = Identity(go) w = Add(v, x) }>(trips, c, a) })"),
        serializeModel(
            R"(g (float[2,4] x) => (float[] y) <int64 at = {1}> { s = SequenceConstruct(x, x) e = SequenceAt(s, at)
            h = com.microsoft.BiasGelu(e, b) y = local.twice(h) }
            <domain: "local", opset_import: ["": 20]> twice (v) => (w) { w = Add(v, v) })",
            {{"b", {4}}}),
        serializeModel("g (float[3,1,4] x) => (float[] y) { y = LSTM<hidden_size = 2>(x, w, r) }",
                       {{"w", {1, 8, 4}}, {"r", {1, 8, 2}}}),
        serializeModel("g (float[2,32] x) => (float[] y) { t = Transpose(w) m = MatMul(x, t) y = Softmax(m) }",
                       {{"w", {16, 32}}}),
    };
}

Seeds makeOnnxMlirLogSeeds()
{
    std::string runLog = "==START-REPORT==\n==SIG-REPORT==, onnx.Neg, neg, a, sig, 2x4x8x8xfloat, 2x4x8x8xfloat\n";
    for (const char* op :
         {"zhigh.Stick, bn-conv", "zhigh.Conv2D, act-bn-conv-Initializer_w", "zhigh.Unstick, act-bn-conv",
          "onnx.Neg, neg, a", "zhigh.Stick, sum_1", "zhigh.Add, sum_1_17", "onnx.MatMul, fc", "onnx.Softmax, NOTSET"})
        runLog += fmt::format(
            "==PERF-REPORT==, {0}, before, 0.000001, 0.0\n==PERF-REPORT==, {0}, after, 0.000020, 0.0\n", op);
    return {runLog, "==COMPILE-INFO-REPORT==, --march=z17 --profile-ir=ZHigh\n" + runLog + runLog + runLog};
}

Seeds makeOrtProfileSeeds()
{
    const auto makeProfile = [](std::string_view provider) {
        std::string text = "[\n";
        int timestamp = 0;
        for (int run = 0; run < 2; ++run) {
            const int start = timestamp;
            for (const auto& [name, type] : {std::pair("Memcpy", "MemcpyFromHost"),
                                             {"conv", "FusedConv"},
                                             {"neg, a", "Neg"},
                                             {"sum_1", "Add"},
                                             {"fc", "MatMul"},
                                             {"Softmax_6", "Softmax"}}) {
                text += fmt::format(
                    R"({{"cat" : "Node","dur" :7,"ts" :{0},"name" :"{1}_kernel_time","args" : {{"op_name" : "{2}","provider" : "{3}","output_size" : "2048"}}}},
{{"cat" : "Kernel","dur" :2,"ts" :{0},"name" :"k","args" : {{"parent_name" : "{1}_kernel_time"}}}},
)",
                    timestamp += 10, name, type, provider);
            }
            timestamp += 10;
            text += fmt::format(R"({{"cat" : "Session","dur" :{},"ts" :{},"name" :"model_run","args" : {{}}}}{})",
                                timestamp - start, start, run == 0 ? ",\n" : "\n]\n");
        }
        return text;
    };
    return {makeProfile("CPUExecutionProvider"), makeProfile("CUDAExecutionProvider"), R"([
{"cat" : "Node","tid" :1,"dur" :70,"ts" :1,"name" :"P_graph_0_0_kernel_time","args" : {"op_name" : "graph_0","provider" : "P","input_type_shape" : [{"float":[2,4,8,8]}],"output_type_shape" : [{"float":[2,4,8,8]}]}},
{"cat" : "Node","tid" :1,"dur" :7,"ts" :80,"name" :"fc_token_1_kernel_time","args" : {"op_name" : "MatMul","provider" : "P"}},
{"cat" : "Api","tid" :-1,"dur" :5,"ts" :0,"name" :"fc_token_1&MatMul&Shader","args" : {}},
{"cat" : "Session","tid" :1,"dur" :90,"ts" :0,"name" :"model_run","args" : {}},
{"cat" : "Session","tid" :1,"dur" :20,"ts" :100,"name" :"model_run","args" : {}}])"};
}

Seeds makeTrtexecProfileSeeds()
{
    return {R"json([{ "count" : 2 }
, { "name" : "Reformatting CopyNode for Input Tensor 0 to conv + bn + PWN(act)", "timeMs" : 1, "averageMs" : 0.5 }
, { "name" : "conv + bn + PWN(act)", "timeMs" : 2, "averageMs" : 1, "medianMs" : 1 }
, { "name" : "{ForeignNode[sum_1...fc]} [profile 1]", "timeMs" : 4, "averageMs" : 2, "medianMs" : 2 }])json"};
}

Seeds makeConfigSeeds()
{
    const test::ZModel& model = getSeedModel();
    return {
        ibm_z::writeOnnxMlirConfig(model.view, model.placeNodes(Policy::Qualifying), makeAddressableNames(*model.graph),
                                   {"-O3"}),
        R"json({"device_placement": [{"node_type": "onnx.(Add|Conv)", "onnx_node_name": "[a-z]+(_\\d{1,3})?", "device": "cpu"}]})json",
        R"({"nnpa_ops_config": [{"pattern": {"match": {"node_type": "onnx.MatMul",
                "inputs": {"-1": {"rank": ">=2", "type": "f32", "dims": {"0": "%4==0"}}}, "outputs": {"0": {"dims": {"-1": "8"}}}},
                "rewrite": {"device": "nnpa", "quantize": true}}}]})"};
}

Seeds makePlacementSeeds()
{
    Report report =
        getSeedModel().makeReportWithLog(makeOnnxMlirLogSeeds().back(), Policy::Qualifying, {{"fc", Device::Cpu}});
    const std::string measuredJson = writePlacementJson(report);
    report.request.workload = {{2, {{"n", 4}}}};
    report.request.memoryBudget = {ibm_z::kNnpa, 1 << 20};
    report.request.measurements = Measurements{"conditions", {{0, true}}, {{"x"}}};
    report.sweep = Sweep{"n", {{1, report.baselines, 1, {0}, {3}}}, report.fingerprint};
    report.verification = Verification{true, 0, 1e-3, {{"y", 0}}};
    return {measuredJson, writePlacementJson(report)};
}

Seeds makeTargetSeeds()
{
    Seeds seeds;
    for (const char* name : {"z17.json", "nvidia-t4.json", "host.json"})
        seeds.push_back(readFile(getResourceDirectory() / "targets" / name));
    return seeds;
}

Seeds makeStoreSeeds()
{
    Calibration calibration;
    for (const double size : {8.0, 64.0, 512.0})
        calibration.samples.push_back(
            {cpu::computeCastFeatures({static_cast<std::int64_t>(size), 64}), Microseconds(size)});
    const auto calibrationPath = makeScratchPath(".json");
    writeCalibration(calibrationPath, calibration, "a machine");

    const auto tuningPath = makeScratchPath(".json");
    opencl::writeTunedRows(
        tuningPath,
        std::array{opencl::TunedRow{{64, 64, 64}, opencl::parseGemmTile("4x8 group=8x16 k=16 vector=4 local"), {}}},
        "a device");
    return {readFile(calibrationPath), readFile(tuningPath)};
}

Seeds makeTensorSeeds()
{
    using namespace std::string_literals;
    const auto protoPath = makeScratchPath(".pb");
    writeTensorFile(protoPath, "x", Tensor::fromVector(DataType::Int64, {2, 1}, Shape{3, 4}));
    const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 1), }\n";
    return {readFile(protoPath), "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + "abcd"};
}

} // namespace placelens::fuzz
