#include "backends/onnxruntime/session/plan_enforcement.h"

#include "backends/onnxruntime/ort_session.h"
#include "backends/onnxruntime/placement/layer_annotations.h"
#include "backends/onnxruntime/placement/partitions.h"
#include "backends/onnxruntime/placement/runtime_fusions.h"
#include "backends/onnxruntime/profile/ort_profile.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <algorithm>

namespace placelens::ort {

PlanEnforcer::PlanEnforcer(const SessionContext& context, const Graph& graph, std::vector<Device> defaultDevices)
    : m_context(context)
    , m_graph(graph)
    , m_defaultDevices(std::move(defaultDevices))
{
    if (const std::string& version = context.providers.getVersion(); !supportsLayerAnnotations(version))
        m_annotationFailure = fmt::format("ONNX Runtime {} ignores layer_ann", version);
}

EnforcedPlan PlanEnforcer::enforcePlan(const Plan& plan, std::span<const Tensor> inputs,
                                       const ProgressCallback& progress)
{
    progress("Creating the session", 0);
    const bool usesProviders = std::ranges::any_of(plan.devices, [](Device device) { return device != Device::Cpu; });
    try {
        if (usesProviders && plan.devices != m_defaultDevices)
            return enforceMixedPlan(plan, inputs, progress);
        return profileModel(
            PlacedModel::createSingleSession(m_context, m_graph, {.usesProviders = usesProviders, .isProfiled = true}),
            usesProviders ? enforcement::kDefault : enforcement::kCpuOnly, plan, inputs, progress);
    } catch (const Ort::Exception& error) {
        throw Error("ONNX Runtime {} cannot run the plan on {}: {}", m_context.providers.getVersion(),
                    usesProviders ? m_context.providers.formatNames() : "the CPU", describeOrtError(error));
    }
}

EnforcedPlan PlanEnforcer::enforceMixedPlan(const Plan& plan, std::span<const Tensor> inputs,
                                            const ProgressCallback& progress)
{
    std::optional<EnforcedPlan> annotatedPlan;
    try {
        if (m_annotationFailure.empty())
            annotatedPlan =
                profileModel(PlacedModel::createSingleSession(
                                 m_context, m_graph,
                                 {.usesProviders = true, .usesAnnotations = true, .isProfiled = true}, plan.devices),
                             enforcement::kAnnotations, plan, inputs, progress);
    } catch (const Ort::Exception& error) {
        logWarning("The annotated model failed: {}", describeOrtError(error));
        m_annotationFailure = "the runtime fails on the model with layer_ann";
    }
    const std::size_t violationCount = annotatedPlan ? countViolations(plan, annotatedPlan->profile) : 0;
    if (annotatedPlan && violationCount == 0)
        return *std::move(annotatedPlan);

    progress("Creating a session for each partition", 0);
    EnforcedPlan partitionedPlan = profileModel(PlacedModel::createPartitions(m_context, m_graph, plan.devices, true),
                                                enforcement::kPartitions, plan, inputs, progress);
    if (annotatedPlan && countViolations(plan, partitionedPlan.profile) >= violationCount)
        return *std::move(annotatedPlan);
    partitionedPlan.profile.assumptions.push_back(fmt::format(
        "The plan ran as {}, one for each partition, because {}.",
        formatCount(partitionedPlan.model.getSessionCount(), "session"),
        annotatedPlan ? fmt::format("with layer_ann the runtime moved {}", formatCount(violationCount, "op"))
                      : m_annotationFailure));
    return partitionedPlan;
}

EnforcedPlan PlanEnforcer::profileModel(PlacedModel model, const char* method, const Plan& plan,
                                        std::span<const Tensor> inputs, const ProgressCallback& progress) const
{
    constexpr std::size_t kMinRunCount = 3;
    constexpr std::size_t kMaxEventCount = 30'000; // Parsing the profile would otherwise take longer than the runs.
    const std::size_t maxRunCount = std::clamp(kMaxEventCount / (plan.fusedOps.size() + 1), kMinRunCount, 20UZ);

    progress("Warming up", 0);
    std::vector<Tensor> outputs;
    outputs.reserve(m_graph.outputs.size());
    for (const OrtValues values = model.run(m_graph, inputs); const ValueId output : m_graph.outputs)
        outputs.push_back(copyToTensor(values.at(m_graph.values[output].name)));
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    for (std::size_t runIndex = 0;
         runIndex < kMinRunCount || (runIndex < maxRunCount && std::chrono::steady_clock::now() < deadline);
         ++runIndex) {
        progress("Profiling", static_cast<double>(runIndex) / static_cast<double>(maxRunCount));
        model.run(m_graph, inputs);
    }
    Profile profile;
    try {
        profile = importOrtProfile(model.endProfiling(), m_graph, plan);
        profile.assumptions.clear(); // They are about a total and missing times, which the caller replaces.
    } catch (const Error& error) {
        profile.assumptions.push_back(fmt::format("The ops have no times of their own: {}", error.what()));
    }
    for (const auto& [node, device] : model.getAssignedDevices(m_graph))
        profile.nodeDevices.try_emplace(node, device);
    profile.enforcement = method;
    return {std::move(model), std::move(profile), std::move(outputs)};
}

std::size_t PlanEnforcer::countViolations(const Plan& plan, const Profile& profile) const
{
    auto violationCount = std::ranges::count_if(
        profile.nodeDevices, [&](const auto& entry) { return plan.devices[entry.first] != entry.second; });
    // A session of its own has no neighbour to fuse with. Elsewhere, basic fusions precede placement and override it.
    if (profile.enforcement == enforcement::kPartitions)
        return static_cast<std::size_t>(violationCount);
    for (const Fusion& fusion : findRuntimeFusions(m_graph)) {
        violationCount += std::ranges::count_if(fusion.nodes, [&](NodeId member) {
            return plan.devices[member] != plan.devices[fusion.anchor] && !profile.nodeDevices.contains(member);
        });
    }
    return static_cast<std::size_t>(violationCount);
}

} // namespace placelens::ort
