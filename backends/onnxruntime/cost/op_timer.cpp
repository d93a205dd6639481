#include "backends/onnxruntime/cost/op_timer.h"

#include "backends/onnxruntime/cost/session_timing.h"
#include "backends/onnxruntime/ort_session.h"
#include "backends/onnxruntime/placement/partitions.h"
#include "backends/onnxruntime/session/placed_model.h"
#include "backends/onnxruntime/session/probe_model.h"
#include "backends/runtime/gpu_device.h"
#include "backends/runtime/machine.h"
#include "core/base/text.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <ranges>
#include <sched.h>

namespace placelens::ort {
namespace {

constexpr std::int64_t kMinProbeBytes = 64;
constexpr std::int64_t kMaxProbeBytes = 16 << 20;
constexpr std::int64_t kProbeSizeFactor = 8;
// A difference of two noisy times can be zero, which no op or transfer is.
constexpr Microseconds kMinMeasuredTime(0.05);

/// Hosts may share a home directory, and their accelerators may have no name.
std::string describeMachineIdentity()
{
    std::array<char, HOST_NAME_MAX + 1> hostName{};
    ::gethostname(hostName.data(), HOST_NAME_MAX);
    cpu_set_t affinity{};
    ::sched_getaffinity(0, sizeof(affinity), &affinity);
    std::string text = fmt::format("{}, {}, {} cores", hostName.data(), describeCpu(), CPU_COUNT(&affinity));
    for (const char* variable :
         {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
        const char* value = std::getenv(variable);
        text += fmt::format(", {}", value ? value : "unset");
    }
    return text;
}

struct StoredOp
{
    bool isDeclined = false;
    std::vector<double> samples;
    std::string message;
    bool isDisturbed = false;

    bool isTransient() const { return isDisturbed || (samples.empty() && !isDeclined); }

    static void mapFields(auto& archive, auto& record)
    {
        archive.mapRequired("declined", record.isDeclined);
        archive.mapRequired("samples_us", record.samples);
        archive.mapRequired("message", record.message);
        archive.mapRequired("disturbed", record.isDisturbed);
    }
};

bool runsOnCpu(const ModelSession& session, std::string_view opType)
{
    return std::ranges::any_of(session.getAssignedNodes(),
                               [&](const OrtRun::Op& op) { return op.device == Device::Cpu && op.type == opType; });
}

StoredOp timeSubmodel(const SessionContext& context, const Graph& graph, OperandSource& operands, Submodel submodel,
                      const Node& anchor, Device device)
try {
    ModelSession session(context, serializeForSession(*graph.model, std::move(submodel.proto)),
                         {.usesProviders = device != Device::Cpu, .runsAlone = true});
    if (device != Device::Cpu && runsOnCpu(session, anchor.opType))
        return {.isDeclined = true, .message = session.getFirstWarning()};
    const std::vector tensors(std::from_range, submodel.inputs | std::views::transform(std::bind_front(
                                                                     &OperandSource::getOperand, &operands)));
    const SessionTimes times = timeSession(session, viewAsOrtValues(graph, submodel.inputs, tensors));
    return {.samples{std::from_range, times.residentRun.samples | std::views::transform(&Microseconds::count)},
            .isDisturbed = times.isDisturbed};
} catch (const Ort::Exception& error) {
    requireWorkingProviders(context);
    return {.message = describeOrtError(error)};
}

} // namespace

struct OpTimer::ProbeTimes
{
    bool isValid = false;
    Microseconds residentRun{};
    Microseconds downloadRun{};
    Microseconds hostRun{};
    bool isDisturbed = false;

    bool isTransient() const { return isDisturbed; }

    static void mapFields(auto& archive, auto& record)
    {
        archive.mapRequired("valid", record.isValid);
        archive.mapRequired("resident_us", record.residentRun);
        archive.mapRequired("download_us", record.downloadRun);
        archive.mapRequired("host_us", record.hostRun);
        archive.mapRequired("disturbed", record.isDisturbed);
    }
};

OpTimer::OpTimer(SessionContext context)
    : m_context(std::move(context))
    , m_store(fmt::format("{}\n{}\n{}", describeMachineIdentity(), m_context.threadCount,
                          m_context.providers.describeIdentity()))
{}

OpMeasurement OpTimer::measureNodes(const SubmodelExtractor& extractor, OperandSource& operands,
                                    std::span<const NodeId> nodes, NodeId anchor, Device device)
{
    const Graph& graph = extractor.getGraph();
    const std::vector<ValueId> outputs = findExternalOutputs(graph, nodes);
    auto [isDeclined, samples, message, isDisturbed] =
        m_store.getOrMeasure<StoredOp>(toString(device) + extractor.describeStructure(nodes, outputs), [&] {
            return timeSubmodel(m_context, graph, operands, extractor.extractModel(nodes, outputs), graph.nodes[anchor],
                                device);
        });
    if (samples.empty())
        return {isDeclined ? OpMeasurement::Outcome::Declined : OpMeasurement::Outcome::Failed, {}, std::move(message)};
    const auto [runOverhead, minOpTime] = measureOverheads(device);
    const auto subtractOverhead = [&](double sample) {
        return std::max(Microseconds(sample) - runOverhead, minOpTime);
    };
    return {.time = summarizeSamples({std::from_range, samples | std::views::transform(subtractOverhead)}),
            .isDisturbed = isDisturbed};
}

TransferCost OpTimer::estimateTransfer(double byteCount)
{
    struct SizeTimes
    {
        std::int64_t byteCount = 0;
        Microseconds upload = kMinMeasuredTime;
        Microseconds download = kMinMeasuredTime;
    };
    // Each download ends a batch of accelerator work, so it also carries the fixed cost of a run.
    const Microseconds runOverhead = measureOverheads(kGpu).first;
    SizeTimes lower;
    SizeTimes upper;
    while (lower.byteCount == 0 ||
           (static_cast<double>(upper.byteCount) < byteCount && upper.byteCount < kMaxProbeBytes)) {
        lower = upper;
        upper.byteCount = std::max(lower.byteCount * kProbeSizeFactor, kMinProbeBytes);
        const ProbeTimes probe = measureProbe(kGpu, upper.byteCount, 1);
        if (!probe.isValid)
            return {};
        // Both are differences of noisy times, and a larger transfer is never faster.
        upper.upload = std::max(lower.upload, probe.hostRun - probe.downloadRun);
        upper.download = std::max({lower.download, runOverhead, probe.downloadRun - probe.residentRun + runOverhead});
    }

    const double fraction = std::max(byteCount - static_cast<double>(lower.byteCount), 0.0) /
                            static_cast<double>(upper.byteCount - lower.byteCount);
    const auto interpolateCost = [&](Microseconds SizeTimes::* time) {
        return Estimate{lower.*time + fraction * (upper.*time - lower.*time), EstimateSource::Measured, fraction > 1,
                        fmt::format("from the measured transfers of {} and {}", formatBytes(lower.byteCount),
                                    formatBytes(upper.byteCount))};
    };
    return {interpolateCost(&SizeTimes::upload), interpolateCost(&SizeTimes::download)};
}

OpTimer::ProbeTimes OpTimer::measureProbe(Device device, std::int64_t byteCount, int opCount)
{
    return m_store.getOrMeasure<ProbeTimes>(
        fmt::format("probe {} {} {}", toString(device), byteCount, opCount), [&] -> ProbeTimes {
            constexpr std::int64_t kRowLength = kMinProbeBytes / sizeof(float);
            const TensorType type{DataType::Float32, Shape{byteCount / kMinProbeBytes, kRowLength}};
            const std::vector<float> data(static_cast<std::size_t>(type.getElementCount()), 1);
            try {
                ModelSession session(m_context, makeProbeModel(type, opCount),
                                     {.usesProviders = device != Device::Cpu, .runsAlone = true});
                if (device != Device::Cpu && runsOnCpu(session, kProbeOpType))
                    return {};
                OrtValues inputs;
                inputs.emplace("0", viewAsOrtValue(type, data.data()));
                const SessionTimes times = timeSession(session, std::move(inputs), true);
                return {true, times.residentRun.median, times.downloadRun, times.hostRun, times.isDisturbed};
            } catch (const Ort::Exception& error) {
                throw Error("{} cannot run a model of one op: {}",
                            device == Device::Cpu ? "ONNX Runtime" : m_context.providers.formatNames(),
                            describeOrtError(error));
            }
        });
}

std::pair<Microseconds, Microseconds> OpTimer::measureOverheads(Device device)
{
    constexpr int kChainLength = 17;
    const Microseconds singleOpTime = measureProbe(device, kMinProbeBytes, 1).residentRun;
    const Microseconds chainTime = measureProbe(device, kMinProbeBytes, kChainLength).residentRun;
    const Microseconds opTime = std::max((chainTime - singleOpTime) / (kChainLength - 1), kMinMeasuredTime);
    return {std::max(singleOpTime - opTime, Microseconds::zero()), opTime};
}

} // namespace placelens::ort
