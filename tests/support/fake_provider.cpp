#include "tests/support/fake_provider.h"

#include "backends/cpu/cpu_backend.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "tests/support/fake_backend.h"
#include "tests/support/models.h"

#include <fmt/format.h>

#include <algorithm>

namespace placelens::test {
namespace {

constexpr DeviceLayout kReversedLayout{"reversed"};
constexpr const char* kNpuDetailsKey = "npu_schedule";
constexpr std::string_view kNpuExportHeader = "# NPU schedule\n";

std::vector<std::string> listNpuModes()
{
    return {"fast", "eco"};
}

void validateNpuMode(const std::string& mode)
{
    if (!std::ranges::contains(listNpuModes(), mode))
        throw Error("the NPU mode is '{}'; expected fast or eco.", mode);
}

void reportUnusedNpuMode(const std::string& mode, const std::string& targetName, std::vector<std::string>& notices)
{
    notices.push_back(fmt::format("The NPU mode {} is not used, since {} has no NPU.", mode, targetName));
}

const OptionSpec& getNpuModeSpec()
{
    static const OptionSpec spec{.key = kNpuModeOption,
                                 .defaultValue = "fast",
                                 .flag = "--npu-mode",
                                 .valueName = "MODE",
                                 .help = "The NPU's power mode",
                                 .label = "NPU mode",
                                 .listChoices = listNpuModes,
                                 .validateText = validateNpuMode,
                                 .reportUnused = reportUnusedNpuMode,
                                 .conditionLabel = "NPU modes"};
    return spec;
}

Estimate makeFixedEstimate(double microseconds)
{
    return {.time = Microseconds(microseconds), .source = EstimateSource::Roofline, .basis = "a fixed cost"};
}

std::optional<Fusion> matchAddRelu(const Graph& graph, const DeviceCosts& npuCosts, NodeId add)
{
    if (!graph.nodes[add].isOp("Add") || !npuCosts.nodes[add].isLegal())
        return std::nullopt;
    const std::optional<NodeId> relu = graph.findSoleConsumer(graph.nodes[add].getOutput(0));
    if (!relu || !graph.nodes[*relu].isOp("Relu"))
        return std::nullopt;
    return Fusion{"Add + Relu", {add, *relu}, add, {graph.nodes[add], graph.nodes[*relu]}};
}

/// Reports 7 µs for each op and 100 µs in total, without computing anything.
class FakeRuntime final : public PlanRunner
{
public:
    std::string getRuntimeName() const override { return "npu-runtime"; }
    void prepare(const Plan& /*plan*/, const ProgressCallback& /*progress*/) override {}

    RuntimeShapes observeSizes(const Plan& /*plan*/, const RunOptions& /*options*/,
                               const ProgressCallback& /*progress*/) override
    {
        throw Error("the NPU runtime has no data-dependent shapes.");
    }

    std::function<void()> prepareRun(const Plan& /*plan*/, const RunOptions& /*options*/,
                                     const ProgressCallback& /*progress*/) override
    {
        return [] {};
    }

    Profile profilePlan(const Plan& plan, const RunOptions& /*options*/, const ProgressCallback& /*progress*/) override
    {
        Profile profile{.total = {.median = Microseconds(100)}};
        for (const FusedOp& fusedOp : plan.fusedOps)
            profile.fusedOps.push_back({fusedOp.anchor, fusedOp.device, {.median = Microseconds(7)}, "npu-runtime:op"});
        return profile;
    }
};

class FakeProvider final : public ExecutionProvider
{
public:
    FakeProvider(const Json& document, const ProviderOptions& options)
        : m_mode(std::get<std::string>(getNpuModeSpec().getValue(options)))
        , m_npuOpEstimate(makeFixedEstimate(getRequired<double>(document, "npu_op_us") * (m_mode == "eco" ? 2 : 1)))
        , m_resultOffset(getRequired<float>(document, "npu_result_offset"))
        , m_cpuOptions(cpu::getCpuOptions(options))
        , m_hasOwnRuntime(document.contains("npu_runtime"))
    {}

    std::vector<Device> getDevices() const override { return {Device::Cpu, kNpu}; }
    bool isLocal() const override { return m_hasOwnRuntime; }
    bool usesOption(std::string_view key) const override { return key == kNpuModeOption; }

    void addCosts(CostTable& costs, const Graph& graph, const ProgressCallback& /*progress*/) override
    {
        costs.cpu.nodes.resize(graph.nodes.size());
        DeviceCosts npuCosts{.device = kNpu, .nodes = costs.cpu.nodes};
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            if (graph.nodes[node].folded)
                continue;
            costs.cpu.nodes[node].estimate = makeFixedEstimate(10);
            npuCosts.nodes[node] = {.estimate = m_npuOpEstimate,
                                    .rejection = checkNpuSupport(graph, graph.nodes[node]),
                                    .inputLayout = kReversedLayout,
                                    .outputLayout = kReversedLayout};
        }
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            if (auto fusion = matchAddRelu(graph, npuCosts, node))
                npuCosts.addFusion({*std::move(fusion), m_npuOpEstimate});
        }
        costs.accelerator = std::move(npuCosts);
        costs.transfers.assign(graph.values.size(), {makeFixedEstimate(5), makeFixedEstimate(5)});
    }

    void annotatePlan(Report& report, const Graph& /*graph*/, const CostTable& /*costs*/,
                      const Plan& plan) const override
    {
        std::int64_t slot = 0;
        for (const FusedOp& fusedOp : plan.fusedOps) {
            if (fusedOp.device == kNpu)
                report.ops[fusedOp.anchor].providerDetails[kNpuDetailsKey] = {{"slot", slot++}, {"mode", m_mode}};
        }
    }

    std::unique_ptr<PlanRunner> createPlanRunner(const std::shared_ptr<const Graph>& /*graph*/) const override
    {
        return m_hasOwnRuntime ? std::make_unique<FakeRuntime>() : nullptr;
    }

    std::unique_ptr<HostBackend> createHostBackend(const std::shared_ptr<const Graph>& graph) const override
    {
        return cpu::makeCpuBackend(graph, m_cpuOptions);
    }

    std::unique_ptr<Backend> createAcceleratorBackend(const std::shared_ptr<const Graph>& graph) const override
    {
        return makeNpuBackend(graph, m_resultOffset);
    }

    std::string getBackendKey() const override { return fmt::to_string(m_resultOffset); }

private:
    std::string m_mode;
    Estimate m_npuOpEstimate;
    float m_resultOffset;
    cpu::CpuOptions m_cpuOptions;
    bool m_hasOwnRuntime;
};

std::unique_ptr<ExecutionProvider> createFakeProvider(const TargetDefinition& /*target*/, const Json& document,
                                                      const ProviderOptions& options,
                                                      std::vector<std::string>& /*notices*/)
{
    return std::make_unique<FakeProvider>(document, options);
}

std::vector<DetailField> describeNpuOp(const OpRow& row)
{
    const auto details = row.providerDetails.find(kNpuDetailsKey);
    if (details == row.providerDetails.end())
        return {};
    return {{"NPU schedule", fmt::format("slot {} in {} mode", getProperty<std::int64_t>(details->second, "slot", -1),
                                         getProperty<std::string>(details->second, "mode"))}};
}

bool isNpuScheduleFile(const std::filesystem::path& path)
{
    return readFileHeader(path).starts_with(kNpuExportHeader);
}

ExportResult exportNpuSchedule(const ExportInput& input, const ExportOptions& /*options*/)
{
    std::string text(kNpuExportHeader);
    for (const OpRow& row : input.report.ops) {
        text += fmt::format("{}: {}", row.name, toString(row.device));
        for (const DetailField& field : describeNpuOp(row))
            text += ", " + field.text;
        text += '\n';
    }
    return {text, {}};
}

} // namespace

ProviderDescriptor makeFakeProviderDescriptor()
{
    return {.name = "fake",
            .targetKind = "fake",
            .targetKeys = {"npu_op_us", "npu_result_offset", "npu_runtime"},
            .createProvider = createFakeProvider,
            .accelerators = {{kNpu, true}},
            .options = {&getNpuModeSpec(), 1},
            .exportFormats = {{.name = "npu-schedule",
                               .description = "NPU schedule",
                               .extension = ".npu",
                               .fileKind = {"an NPU schedule", isNpuScheduleFile},
                               .render = exportNpuSchedule}},
            .describeOp = describeNpuOp};
}

std::filesystem::path writeFakeTarget(float resultOffset)
{
    auto path = makeScratchPath(".json");
    writeFileAtomically(path, fmt::format(R"({{"format": "placelens-target", "version": 1, "name": "fake-npu",
                                               "kind": "fake", "npu_op_us": 2, "npu_result_offset": {}}})",
                                          resultOffset));
    return path;
}

std::filesystem::path writeFakeModel()
{
    return writeModel(R"(g (float[3,70] a, float[3,70] b) => (y) {
                             [add] s = Add(a, b)
                             [relu] r = Relu(s)
                             [mul] m = Mul(r, w)
                             [softmax] p = Softmax(m)
                             [sub] y = Sub(p, w)
                         })",
                      {{"w", {3, 70}}});
}

} // namespace placelens::test
