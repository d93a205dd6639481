#include "backends/onnxruntime/session/user_runtime.h"

#include "backends/onnxruntime/cost/measured_costs.h"
#include "backends/onnxruntime/session/library_search.h"
#include "backends/onnxruntime/session/session_runner.h"
#include "backends/runtime/gpu_device.h"
#include "backends/runtime/machine.h"
#include "core/base/text.h"
#include "core/report/conditions.h"

namespace placelens::ort {
namespace {

std::shared_ptr<OpTimer> makeOpTimer(const RuntimeSelection& selection, const ProviderOptions& options)
{
    return std::make_shared<OpTimer>(SessionContext{
        ProviderSet(selection), static_cast<int>(getProperty<std::int64_t>(options, condition::kThreads))});
}

class UserRuntimeProvider : public ExecutionProvider
{
public:
    explicit UserRuntimeProvider(std::shared_ptr<OpTimer> timer)
        : m_timer(std::move(timer))
    {}

    std::vector<Device> getDevices() const override
    {
        return getProviderSet().getProviders().empty() ? std::vector{Device::Cpu} : std::vector{Device::Cpu, kGpu};
    }

    bool isLocal() const override { return true; }
    bool usesOption(std::string_view key) const override { return key == condition::kThreads; }

    void addCosts(CostTable& costs, const Graph& graph, const ProgressCallback& progress) override
    {
        if (!m_baselines || m_baselines->getModel() != graph.model)
            m_baselines = std::make_shared<Baselines>(m_timer->getContext(), graph.model);
        costs = measureCosts(graph, m_baselines->getDefaultPlacement(graph, m_timer->getStore(), progress), *m_timer,
                             progress);
    }

    void recordConditions(Conditions& conditions) const override
    {
        const int threadCount = m_timer->getContext().threadCount;
        conditions[condition::kThreads] = threadCount > 0 ? Property(threadCount) : Property("default");
        conditions[condition::kRuntime] = kRuntimeName;
        conditions[condition::kRuntimeVersion] = getProviderSet().getVersion();
        conditions[condition::kProviders] = getProviderSet().formatNames();
        for (std::size_t index = 0; const RuntimeProvider& provider : getProviderSet().getProviders()) {
            if (const std::string key = getPluginConditionKey(index++); !provider.pluginPath.empty())
                conditions[key] = provider.pluginPath;
        }
    }

    void annotateFindings(Report& report) const override
    {
        for (Finding& finding : report.findings) {
            if (finding.kind == Finding::Kind::WrongDevice)
                finding.remedy =
                    "A provider may decline ops that it supports in a larger partition. Pin their neighbours "
                    "to the same device.";
        }
    }

    std::unique_ptr<PlanRunner> createPlanRunner(const std::shared_ptr<const Graph>& graph) const override
    {
        return makeSessionRunner(graph, m_timer, m_baselines);
    }

    std::string getBackendKey() const override { return getProviderSet().describeIdentity(); }

    std::string describeHardware() const override
    {
        const std::string devices = getProviderSet().describeDevices();
        return devices.empty() ? describeCpu() : fmt::format("{} with {}", describeCpu(), devices);
    }

private:
    const ProviderSet& getProviderSet() const { return m_timer->getContext().providers; }

    std::shared_ptr<OpTimer> m_timer;
    std::shared_ptr<Baselines> m_baselines; // Of the latest model in addCosts(). The runner reuses their sessions.
};

} // namespace

const ExternalRuntime& getExternalRuntime()
{
    static constexpr ExternalRuntime kRuntime{
        .name = kRuntimeName,
        .label = "ONNX Runtime",
        .loadLibrary =
            [](const RuntimeSelection& selection) { selectOrtLibrary(findRuntimeLibrary(selection.libraryPath)); },
        .describeLibrary =
            [](const RuntimeSelection& selection) {
                RuntimeDescription description = describeOrtLibrary(selection);
                description.name = kRuntimeName;
                return description;
            },
        .createProvider = [](const RuntimeSelection& selection,
                             const ProviderOptions& options) -> std::unique_ptr<ExecutionProvider> {
            return std::make_unique<UserRuntimeProvider>(makeOpTimer(selection, options));
        },
        .clearCosts =
            [](const RuntimeSelection& selection, const ProviderOptions& options) {
                return fmt::format(
                    "Discarded {} of this runtime. The next placement measures its costs again.",
                    formatCount(makeOpTimer(selection, options)->getStore().clear(), "stored measurement"));
            }};
    return kRuntime;
}

} // namespace placelens::ort
