#include "backends/onnxruntime/profile/ort_profile.h"
#include "tests/support/errors.h"
#include "tests/support/z_model.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

TEST(CorruptProfileTest, RejectsTimeThatWouldOverflow)
{
    const ZModel model("g (float[4] x) => (float[4] y) { [act] y = Relu(x) }", {});
    const Plan plan = makePlan(*model.graph, model.costs, model.placeNodes(Policy::Cpu));
    const auto runs = ort::parseOrtTrace(R"([{"cat": "Session", "name": "model_run", "ts": 0, "dur": 1e308},
        {"cat": "Node", "name": "act_kernel_time", "ts": 0, "dur": 1e308, "args": {"op_name": "Relu"}}])");
    EXPECT_THAT(captureErrorMessage([&] { ort::importOrtProfile(runs, *model.graph, plan); }),
                testing::HasSubstr("over a year"));
    EXPECT_THAT(captureErrorMessage(
                    [&] { model.makeReportWithLog("==PERF-REPORT==, onnx.Relu, act, after, 1e305, 0", Policy::Cpu); }),
                testing::HasSubstr("over a year"));
}

TEST(CorruptProfileTest, ParsesUnescapedNamesInOrtTrace)
{
    const std::string name = "a\"b\\\n\xff";
    const auto runs = ort::parseOrtTrace(R"([{"cat" : "Node","dur" :2,"ts" :1,"name" :")" + name +
                                         R"(_kernel_time","args" : {"op_name" : "Relu"}},
        {"cat" : "Session","dur" :9,"ts" :0,"name" :"model_run","args" : {}}])");
    EXPECT_EQ(runs.at(0).ops.at(0).name, name);
}

} // namespace
} // namespace placelens::test
