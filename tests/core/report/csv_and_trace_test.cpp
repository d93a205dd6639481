#include "backends/ibm_z/nnpa_device.h"
#include "core/base/json.h"
#include "core/report/csv.h"
#include "core/report/trace.h"

#include <gmock/gmock.h>

namespace placelens {
namespace {

/// x → (transfer) → MatMul on the NNPA → Erf on the CPU, which has no estimate. Erf has the lower node index.
Report makeEmulatedReport()
{
    const auto makeTiming = [](double time) { return Timing{Microseconds(time), Microseconds(0.5)}; };
    const auto makeEstimate = [](double time) { return Estimate{Microseconds(time), EstimateSource::Regression}; };
    Report report{.targetName = "z17", .devices = {Device::Cpu, ibm_z::kNnpa}, .timeKind = TimeKind::Emulated};
    report.ops = {{.index = 0, .name = "=cmd|\"x\",\n1", .opType = "Erf", .stepIndex = 2, .time = makeTiming(30)},
                  {.index = 1,
                   .name = "first",
                   .opType = "MatMul",
                   .device = ibm_z::kNnpa,
                   .stepIndex = 1,
                   .estimate = makeEstimate(4),
                   .time = makeTiming(20)}};
    report.transfers = {{.tensorName = "x",
                         .from = Device::Cpu,
                         .to = ibm_z::kNnpa,
                         .stepIndex = 0,
                         .estimate = makeEstimate(1.5),
                         .time = makeTiming(10)}};
    return report;
}

/// Parses `text` as RFC 4180 CSV. Each row is keyed by the column headers.
std::vector<std::map<std::string, std::string>> readCsv(std::string_view text)
{
    std::vector<std::vector<std::string>> lines{{""}};
    bool isQuoted = false;
    char previousCharacter = 0;
    for (const char c : text) {
        isQuoted = isQuoted != (c == '"');
        if (c == ',' && !isQuoted)
            lines.back().emplace_back();
        else if (c == '\n' && !isQuoted)
            lines.push_back({""});
        else if (c == '"' ? isQuoted && previousCharacter == '"' : c != '\r')
            lines.back().back() += c;
        previousCharacter = c;
    }
    std::vector<std::map<std::string, std::string>> rows(lines.size() - 2);
    for (std::size_t row = 0; row < rows.size(); ++row) {
        EXPECT_EQ(lines[row + 1].size(), lines[0].size());
        for (std::size_t column = 0; column < lines[0].size(); ++column)
            rows[row][lines[0][column]] = lines[row + 1].at(column);
    }
    return rows;
}

TEST(CsvTest, WritesUnknownAsEmptyAndSeparatesEmulatedTimes)
{
    auto rows = readCsv(writeCsv(makeEmulatedReport()));
    ASSERT_EQ(rows.size(), 3U);
    EXPECT_THAT(rows[0]["name"], testing::StartsWith("'=cmd|\"x\","));
    EXPECT_EQ(rows[0]["estimated_us"], "");
    EXPECT_EQ(rows[1]["estimated_us"], "4");
    EXPECT_EQ(rows[1]["measured_us"], "");
    EXPECT_EQ(rows[1]["emulated_us"], "20");
    EXPECT_EQ(rows[2]["kind"], "conversion");
    EXPECT_EQ(rows[2]["from_device"], "cpu");
    EXPECT_EQ(rows[2]["estimated_us"], "1.5");
}

TEST(CsvTest, EscapesEveryFormulaPrefix)
{
    EXPECT_EQ(escapeFormula("=1+1"), "'=1+1");
    EXPECT_EQ(escapeFormula("+1"), "'+1");
    EXPECT_EQ(escapeFormula("-1"), "'-1");
    EXPECT_EQ(escapeFormula(" @SUM(A1)"), " '@SUM(A1)");
    EXPECT_EQ(escapeFormula("a;=1"), "a;'=1");
    EXPECT_EQ(escapeFormula("/layer-0/a=b"), "/layer-0/a=b");
}

TEST(TraceTest, WritesContiguousStepsInExecutionOrder)
{
    const Json trace = Json::parse(writeTrace(makeEmulatedReport()));
    std::map<int, std::string> processes;
    std::map<int, std::string> threads;
    std::vector<std::string> slices;
    for (const Json& event : trace.at("traceEvents")) {
        if (event["name"] == "process_name")
            processes[event["pid"]] = event["args"]["name"];
        else if (event["name"] == "thread_name")
            threads[event["tid"]] = event["args"]["name"];
        else
            slices.push_back(processes.at(event["pid"]).substr(0, 3) + ' ' + threads.at(event["tid"]) + ' ' +
                             event["ts"].dump() + '+' + event["dur"].dump());
    }
    EXPECT_THAT(slices, testing::ElementsAre("Est transfers 0.0+1.5", "Est nnpa 1.5+4.0", "Emu transfers 0.0+10.0",
                                             "Emu nnpa 10.0+20.0", "Emu cpu 30.0+30.0"));
}

} // namespace
} // namespace placelens
