#include "backends/ibm_z/config/config_reader.h"
#include "backends/ibm_z/config/config_writer.h"
#include "core/base/json.h"
#include "core/model/node_names.h"
#include "tests/support/z_model.h"

#include <gtest/gtest.h>

#include <random>
#include <regex>

namespace placelens::test {
namespace {

/// Returns a chain of patterns that the compiler rewrites or fuses, with ambiguous node names.
std::string makeRandomChain(std::mt19937& generator)
{
    const std::vector<std::vector<std::string>> patterns = {
        {"Relu($)"},
        {"Tanh($)"},
        {"Neg($)"},
        {"Identity($)"},
        {"Add($, x)"},
        {"Add(b, $)"},
        {"Sub($, b)"},
        {"Pow($, three)"},
        {"LogSoftmax($)"},
        {"Softmax($)", "Log($)"},
        {"Sqrt($)", "Reciprocal($)"},
        {"MatMul($, w)"},
        {"MatMul($, w)", "Add($, b)"},
        {"MatMul($, w)", "Mul($, half)"},
        {"Transpose<perm = [1, 0]>($)", "MatMul($, w)"},
        {"Div($, root)", "Erf($)", "Add($, one)", "Mul(@, $)", "Mul($, half)"},
    };
    const std::vector<std::string> stems = {"/l/Add", "/l/Add_1",  "/l/Add_1_2", "l.Add", "a-b",
                                            "a",      "(q|k)[1]+", "x,y",        ""};
    std::string body;
    std::string lastValue = "x";
    int nodeCount = 0;
    for (int block = 0; block < 7; ++block) {
        const std::string blockInput = lastValue;
        for (const std::string& call : patterns[generator() % patterns.size()]) {
            const std::string name =
                stems[generator() % stems.size()] + (generator() % 3 == 0 ? "" : fmt::format("_{}", nodeCount));
            const std::string expression = std::regex_replace(std::regex_replace(call, std::regex(R"(\$)"), lastValue),
                                                              std::regex("@"), blockInput);
            lastValue = fmt::format("t{}", nodeCount++);
            body += fmt::format("[\"{}\"] {} = {}\n", name, lastValue, expression);
        }
    }
    return fmt::format(
        "g (float[64,64] x) => (float[] {}) <float three = {{3}}, float half = {{0.5}}, float one = {{1}}, "
        "float root = {{1.41421354}}> {{ {} }}",
        lastValue, body);
}

struct NamedOp
{
    NodeId anchor;
    std::string type;
    std::string name;
};

/// Returns the ops of `model` with the names that the compiler would generate, using random id suffixes.
std::vector<NamedOp> makeCompilerOpNames(const ZModel& model, const std::vector<std::string>& names,
                                         std::mt19937& generator)
{
    std::vector<NamedOp> namedOps;
    for (const ibm_z::CompilerOp& op : model.view.ops) {
        for (const std::string& type : op.types) {
            std::string name;
            for (const NodeId source : op.nameSourceNodes)
                name += (name.empty() ? "" : "-") + names[source];
            namedOps.push_back(
                {op.anchor, "onnx." + type,
                 op.nameSourceNodes.empty() ? names[op.anchor] : fmt::format("{}_{}", name, 100 + generator() % 900)});
        }
    }
    return namedOps;
}

/// Returns the device that the compiler would assign to `op`. If no rule matches, the default heuristic selects the
/// NNPA.
std::string findAssignedDevice(const NamedOp& op, const Json& rules)
{
    for (const Json& rule : rules) {
        if (std::regex_match(op.type, std::regex(rule["node_type"].get<std::string>())) &&
            std::regex_match(op.name, std::regex(rule["onnx_node_name"].get<std::string>())))
            return rule["device"];
    }
    return "nnpa";
}

std::vector<Pin> makeRandomPins(const ZModel& model, std::mt19937& generator)
{
    std::vector<Pin> pins;
    for (NodeId node = 0; node < model.graph->nodes.size(); ++node) {
        if (generator() % 5 == 0)
            pins.push_back(pinNode(*model.graph, node, Device::Cpu));
    }
    return pins;
}

TEST(OnnxMlirConfigTest, PlacementRoundTripsThroughExportRenamingAndImport)
{
    std::mt19937 generator(7);
    for (int iteration = 0; iteration < 120; ++iteration) {
        const std::string text = makeRandomChain(generator);
        SCOPED_TRACE(text);
        const ZModel model(text, {{"w", {64, 64}}, {"b", {64}}}, {iteration % 2 == 0 ? "z17" : "z16"});
        const std::vector<Device> devices =
            model.placeNodes(listZPolicies()[generator() % listZPolicies().size()], makeRandomPins(model, generator));
        const std::vector<std::string> names = makeAddressableNames(*model.graph);
        const std::string config = ibm_z::writeOnnxMlirConfig(model.view, devices, names, {});
        const Json legacyRules = Json::parse(config)["device_placement"];

        Json compilerSavedRules = Json::array();
        for (const NamedOp& op : makeCompilerOpNames(model, names, generator)) {
            if (!model.view.isLegal(*model.view.opByNode[op.anchor]))
                continue;
            const std::string assignedDevice = findAssignedDevice(op, legacyRules);
            ASSERT_EQ(assignedDevice, toString(devices[op.anchor])) << op.type << " " << op.name;
            const std::string literal = std::regex_replace(op.name, std::regex(R"([()|[\]+])"), R"(\$&)");
            compilerSavedRules.push_back(
                {{"node_type", op.type}, {"onnx_node_name", literal}, {"device", assignedDevice}});
        }

        ASSERT_EQ(model.placeNodes(Policy::Optimal, ibm_z::readOnnxMlirConfig(model.view, config).pins), devices);
        const auto pins =
            ibm_z::readOnnxMlirConfig(model.view, Json{{"device_placement", compilerSavedRules}}.dump()).pins;
        const std::vector<Device> reimportedDevices = model.placeNodes(Policy::Optimal, pins);
        for (const ibm_z::CompilerOp& op : model.view.ops)
            ASSERT_TRUE(op.isRemoved() || reimportedDevices[op.anchor] == devices[op.anchor]) << names[op.anchor];
    }
}

TEST(PolicyTest, NoPolicyIsFasterThanOptimal)
{
    std::mt19937 generator(8);
    for (int iteration = 0; iteration < 200; ++iteration) {
        const ZModel model(makeRandomChain(generator), {{"w", {64, 64}}, {"b", {64}}},
                           {iteration % 2 == 0 ? "z17" : "z16"});
        const Report report = model.makeReport(Policy::Optimal, makeRandomPins(model, generator));
        ASSERT_EQ(report.baselines.size(), listZPolicies().size());
        for (const Baseline& baseline : report.baselines)
            ASSERT_GE(baseline.estimatedTime.count(), report.total.estimatedTime.count() - 1e-6)
                << toString(baseline.policy);
    }
}

} // namespace
} // namespace placelens::test
