#include "tests/backends/cpu/checked_run.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace placelens::test {
namespace {

struct RecurrentCell
{
    std::string opType;
    std::string attributes;
    std::int64_t gateCount = 0;
    std::string extraInputs;
    std::string extraOutputs;
};

TEST(RecurrentOpTest, EveryCellAndDirectionMatchesOnnxRuntimeNatively)
{
    const std::vector<RecurrentCell> cells = {{"LSTM", "", 4, ", c0, p", ", c"},
                                              {"LSTM", "", 4},
                                              {"GRU", ", linear_before_reset = 1", 3},
                                              {"GRU", "", 3},
                                              {"RNN", "", 1}};
    for (const RecurrentCell& cell : cells) {
        for (const std::string direction : {"forward", "reverse", "bidirectional"}) {
            for (const int batch : {1, 3}) {
                const std::int64_t directionCount = direction == "bidirectional" ? 2 : 1;
                const auto body =
                    fmt::format(R"(y, h{} = {} <hidden_size = 20, direction = "{}"{}> (x, w, r, b, , h0{}))",
                                cell.extraOutputs, cell.opType, direction, cell.attributes, cell.extraInputs);
                SCOPED_TRACE(fmt::format("{} at batch {}", body, batch));
                const auto inputs =
                    fmt::format("float[6,{0},7] x, float[{1},{0},20] h0, float[{1},{0},20] c0", batch, directionCount);
                const std::int64_t rows = cell.gateCount * 20;
                const Weights weights = {{"w", {directionCount, rows, 7}},
                                         {"r", {directionCount, rows, 20}},
                                         {"b", {directionCount, 2 * rows}},
                                         {"p", {directionCount, 60}}};

                const auto profile =
                    runAndVerifyOnCpu(makeGraph(formatGraphText(inputs, body, "y,h" + cell.extraOutputs), weights));

                EXPECT_THAT(getKernelNames(profile), testing::ElementsAre(testing::StartsWith("cpu:")));
            }
        }
    }
}

TEST(RecurrentOpTest, SequenceLengthsAndClipFallBackToReference)
{
    for (const std::string body :
         {"y = LSTM <hidden_size = 4, clip = 0.1> (x, w, r)",
          "n = Constant <value = int32[2] {5, 2}> () y = LSTM <hidden_size = 4> (x, w, r, , n)"}) {
        const auto profile = runAndVerifyOnCpu(
            makeGraph(formatGraphText("float[5,2,3] x", body), {{"w", {1, 16, 3}}, {"r", {1, 16, 4}}}));
        EXPECT_THAT(getKernelNames(profile), testing::ElementsAre("reference:LSTM"));
    }
}

} // namespace
} // namespace placelens::test
