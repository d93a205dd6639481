#include "backends/ibm_z/nnpa_device.h"
#include "core/placement/optimal.h"
#include "core/placement/placer.h"
#include "core/placement/plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace placelens::test {
namespace {

/// A small random graph with integer costs, so that ties are common and totals are exact.
class RandomProblem
{
public:
    explicit RandomProblem(unsigned seed)
        : m_random(seed)
    {
        const std::size_t nodeCount = 1 + drawIndex(9);
        graph.values.resize(kInputCount);
        graph.values.back().isConstant = true;
        costs.accelerator = DeviceCosts{ibm_z::kNnpa, {}, {}};
        for (NodeId node = 0; node < nodeCount; ++node)
            addNode(node);
        for (ValueId value = 0; value < graph.values.size(); ++value) {
            graph.values[value].type = {DataType::UInt8, Shape{static_cast<std::int64_t>(1 + drawIndex(20))}};
            costs.transfers.push_back({drawEstimate(12), drawEstimate(12)});
            if (value >= kInputCount && (graph.values[value].consumers.empty() || drawIndex(6) == 0)) {
                graph.values[value].isGraphOutput = true;
                graph.outputs.push_back(value);
            }
        }
        addFusions(costs.cpu);
        addFusions(*costs.accelerator);
    }

    Graph graph;
    CostTable costs;
    std::vector<Pin> pins;

private:
    static constexpr std::size_t kInputCount = 3;

    std::size_t drawIndex(std::size_t limit) { return m_random() % limit; }
    Estimate drawEstimate(std::size_t limit) { return {Microseconds(drawIndex(limit))}; }
    DeviceLayout drawLayout() { return drawIndex(5) == 0 ? ibm_z::kNhwcSticks : ibm_z::kSticks; }

    void addNode(NodeId id)
    {
        Node node;
        for (std::size_t input = 1 + drawIndex(3); input > 0; --input)
            node.inputs.push_back(drawIndex(2) == 0 ? graph.values.size() - 1 : drawIndex(graph.values.size()));
        for (const ValueId value : node.getOperands())
            graph.values[value].consumers.push_back(id);
        for (std::size_t output = drawIndex(5) == 0 ? 2 : 1; output > 0; --output) {
            node.outputs.push_back(graph.values.size());
            graph.values.emplace_back().producer = id;
        }
        graph.nodes.push_back(node);
        graph.topologicalOrder.push_back(id);

        costs.cpu.nodes.push_back({drawEstimate(30)});
        const bool isLegal = drawIndex(6) != 0;
        costs.accelerator->nodes.push_back({drawEstimate(20),
                                            isLegal ? std::nullopt : std::optional(Rejection{"illegal"}), false,
                                            drawLayout(), drawLayout()});
        if (drawIndex(6) == 0)
            pins.push_back({"index:" + std::to_string(id), isLegal && drawIndex(2) == 0 ? ibm_z::kNnpa : Device::Cpu});
    }

    void addFusions(DeviceCosts& deviceCosts)
    {
        std::set<NodeId> fusedNodes;
        for (NodeId head = 0; head < graph.nodes.size(); ++head) {
            const Node& node = graph.nodes[head];
            const auto next = node.outputs.size() == 1 ? graph.findSoleConsumer(node.getOutput(0)) : std::nullopt;
            if (!next || fusedNodes.contains(head) || fusedNodes.contains(*next) || drawIndex(3) == 0)
                continue;
            fusedNodes.insert({head, *next});
            if (deviceCosts.device == ibm_z::kNnpa) {
                for (const NodeId member : {head, *next})
                    deviceCosts.nodes[member].inputLayout = deviceCosts.nodes[member].outputLayout =
                        deviceCosts.nodes[head].inputLayout;
            }
            deviceCosts.addFusion({{"fused", {head, *next}, head, {}}, drawEstimate(30), false});
        }
    }

    std::mt19937 m_random;
};

double computeTransferCost(const RandomProblem& problem, const std::vector<Device>& devices, ValueId id)
{
    const Value& value = problem.graph.values[id];
    const auto& acceleratorCosts = problem.costs.accelerator->nodes;
    const bool startsOnCpu = !value.producer || devices[*value.producer] == Device::Cpu;
    bool isNeededOnCpu = value.isGraphOutput;
    std::set<DeviceLayout> stickLayouts;
    for (const NodeId consumer : value.consumers) {
        if (devices[consumer] == Device::Cpu)
            isNeededOnCpu = true;
        else if (startsOnCpu ||
                 acceleratorCosts[consumer].inputLayout != acceleratorCosts[*value.producer].outputLayout)
            stickLayouts.insert(acceleratorCosts[consumer].inputLayout);
    }
    const bool needsUnstick = !startsOnCpu && (isNeededOnCpu || !stickLayouts.empty());
    const TransferCost& cost = problem.costs.transfers[id];
    return static_cast<double>(stickLayouts.size()) * cost.toAccelerator->time.count() +
           (needsUnstick ? cost.toCpu->time.count() : 0);
}

/// Computes the total cost of `devices` independently of the planner.
double computeReferenceTotal(const RandomProblem& problem, const std::vector<Device>& devices)
{
    double total = 0;
    for (NodeId node = 0; node < devices.size(); ++node)
        total += problem.costs.getDeviceCosts(devices[node]).nodes[node].estimate->time.count();
    for (const Device device : {Device::Cpu, ibm_z::kNnpa}) {
        const DeviceCosts& deviceCosts = problem.costs.getDeviceCosts(device);
        for (const FusionCost& fusionCost : deviceCosts.fusions) {
            const auto& members = fusionCost.fusion.nodes;
            if (devices[members[0]] == device && devices[members[1]] == device)
                total += (fusionCost.estimate.time - deviceCosts.nodes[members[0]].estimate->time -
                          deviceCosts.nodes[members[1]].estimate->time)
                             .count();
        }
    }
    for (ValueId value = 0; value < problem.graph.values.size(); ++value)
        total += problem.graph.values[value].isConstant ? 0 : computeTransferCost(problem, devices, value);
    return total;
}

bool isAllowed(const RandomProblem& problem, const std::vector<Device>& devices)
{
    for (NodeId node = 0; node < devices.size(); ++node) {
        if (devices[node] == ibm_z::kNnpa && problem.costs.accelerator->nodes[node].rejection)
            return false;
    }
    return std::ranges::all_of(problem.pins,
                               [&](const Pin& pin) { return devices[std::stoul(pin.match.substr(6))] == pin.device; });
}

/// The peak bytes on the accelerator over all steps.
std::int64_t computeReferencePeakBytes(const Graph& graph, const std::vector<Device>& devices)
{
    std::int64_t peakBytes = 0;
    for (NodeId step = 0; step < devices.size(); ++step) {
        std::int64_t bytes = 0;
        for (const Value& value : graph.values) {
            std::set<NodeId> users(value.consumers.begin(), value.consumers.end());
            if (value.producer)
                users.insert(*value.producer);
            if (std::ranges::none_of(users, [&](NodeId user) { return devices[user] == ibm_z::kNnpa; }))
                continue;
            const bool isLive = *users.begin() <= step && (step <= *users.rbegin() || value.isGraphOutput);
            bytes += value.isConstant || isLive ? value.type.getByteSize() : 0;
        }
        peakBytes = std::max(peakBytes, bytes);
    }
    return peakBytes;
}

/// Returns the minimum-cost placement with the fewest ops on the accelerator.
std::vector<Device> solveByBruteForce(const RandomProblem& problem, std::optional<std::int64_t> budget = std::nullopt)
{
    std::vector<Device> devices(problem.graph.nodes.size());
    std::optional<std::tuple<double, int, std::vector<Device>>> bestCandidate;
    for (unsigned deviceMask = 0; deviceMask < 1U << devices.size(); ++deviceMask) {
        for (NodeId node = 0; node < devices.size(); ++node)
            devices[node] = ((deviceMask >> node) & 1U) != 0 ? ibm_z::kNnpa : Device::Cpu;
        if (!isAllowed(problem, devices) || (budget && computeReferencePeakBytes(problem.graph, devices) > *budget))
            continue;
        const auto candidate = std::tuple(computeReferenceTotal(problem, devices), std::popcount(deviceMask), devices);
        bestCandidate = std::min(bestCandidate.value_or(candidate), candidate);
    }
    return std::get<2>(bestCandidate.value());
}

TEST(OptimalTest, MatchesBruteForceOnRandomGraphsAndBreaksTiesTowardCpu)
{
    int mixedPlanCount = 0;
    for (unsigned seed = 0; seed < 4000; ++seed) {
        const RandomProblem problem(seed);
        const Placer placer(problem.graph, problem.costs, problem.pins);
        const Optimum optimum = placeOptimally(problem.graph, problem.costs, placer.getConstraints());
        const std::vector<Device> expected = solveByBruteForce(problem);
        ASSERT_EQ(optimum.devices, expected) << "seed " << seed;
        ASSERT_DOUBLE_EQ(optimum.total.count(), computeReferenceTotal(problem, expected)) << "seed " << seed;
        mixedPlanCount +=
            std::ranges::contains(expected, Device::Cpu) && std::ranges::contains(expected, ibm_z::kNnpa) ? 1 : 0;
    }
    EXPECT_GT(mixedPlanCount, 1000) << "the problems are too easy to test the cut";
}

TEST(OptimalTest, MatchesBruteForceUnderMemoryBudget)
{
    int constrainedCount = 0;
    for (unsigned seed = 0; seed < 400; ++seed) {
        RandomProblem problem(seed);
        std::erase_if(problem.pins, [](const Pin& pin) { return pin.device == ibm_z::kNnpa; });
        const std::int64_t budget = 10 + (seed % 50);
        const Placer placer(problem.graph, problem.costs, problem.pins, {MemoryBudget{ibm_z::kNnpa, budget}});
        const double expectedTotal = computeReferenceTotal(problem, solveByBruteForce(problem, budget));
        ASSERT_DOUBLE_EQ(computeReferenceTotal(problem, placer.place(Policy::Optimal)), expectedTotal)
            << "seed " << seed;
        ASSERT_NEAR(placer.getLowerBound().count(), expectedTotal, 1e-3) << "seed " << seed;
        for (const Policy policy : placer.getPolicies())
            ASSERT_LE(computeReferencePeakBytes(problem.graph, placer.place(policy)), budget) << "seed " << seed;
        constrainedCount += placer.isMemoryConstrained() ? 1 : 0;
    }
    EXPECT_GT(constrainedCount, 100) << "the budgets are too loose to test the solver";
}

TEST(OptimalTest, MatchesBruteForceWhenPinnedNodesShareTheCapacity)
{
    int constrainedCount = 0;
    for (unsigned seed = 0; seed < 600; ++seed) {
        const RandomProblem problem(seed);
        const std::vector<Device> pinnedOnlyDevices =
            Placer(problem.graph, problem.costs, problem.pins).place(Policy::Cpu);
        const std::int64_t pinnedBytes = computeReferencePeakBytes(problem.graph, pinnedOnlyDevices);
        if (pinnedBytes == 0)
            continue;
        EXPECT_THROW(Placer(problem.graph, problem.costs, problem.pins, {.capacityBytes = pinnedBytes - 1}),
                     CapacityError);
        const std::int64_t capacity = pinnedBytes + (seed % 20);
        const Placer placer(problem.graph, problem.costs, problem.pins, {.capacityBytes = capacity});
        const std::vector<Device> devices = placer.place(Policy::Optimal);
        ASSERT_TRUE(isAllowed(problem, devices)) << "seed " << seed;
        ASSERT_LE(computeReferencePeakBytes(problem.graph, devices), capacity) << "seed " << seed;
        ASSERT_DOUBLE_EQ(computeReferenceTotal(problem, devices),
                         computeReferenceTotal(problem, solveByBruteForce(problem, capacity)))
            << "seed " << seed;
        constrainedCount += placer.isMemoryConstrained() ? 1 : 0;
    }
    EXPECT_GT(constrainedCount, 30) << "the capacities are too large to test the solver";
}

TEST(PlanTest, EveryPolicySatisfiesPinsAndMatchesReferenceTotal)
{
    for (unsigned seed = 0; seed < 1000; ++seed) {
        const RandomProblem problem(seed);
        const Placer placer(problem.graph, problem.costs, problem.pins);
        for (const Policy policy : placer.getPolicies()) {
            const Plan plan = makePlan(problem.graph, problem.costs, placer.place(policy));
            ASSERT_TRUE(isAllowed(problem, plan.devices)) << "seed " << seed << ", " << toString(policy);
            ASSERT_DOUBLE_EQ(plan.computeEstimatedTotal().count(), computeReferenceTotal(problem, plan.devices))
                << "seed " << seed;
        }
    }
}

} // namespace
} // namespace placelens::test
