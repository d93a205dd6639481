#include "backends/onnxruntime/placement/partitions.h"
#include "backends/runtime/gpu_device.h"
#include "tests/support/models.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

namespace placelens::test {
namespace {

std::shared_ptr<const Graph> makeRandomDag(std::mt19937& generator, std::size_t nodeCount)
{
    std::string nodes;
    for (std::size_t index = 1; index <= nodeCount; ++index)
        nodes += fmt::format("v{} = Add(v{}, v{}) ", index, generator() % index, generator() % index);
    return makeGraph(fmt::format("g (float[2] v0) => (float[2] v{}, float[2] v2) {{ {} }}", nodeCount, nodes));
}

/// The number of device changes on the path that has the most.
std::size_t countMaxDeviceChanges(const Graph& graph, const std::vector<Device>& devices)
{
    std::vector<std::size_t> changeCounts(graph.nodes.size());
    for (const NodeId node : graph.topologicalOrder) {
        for (const ValueId operand : graph.nodes[node].inputs) {
            if (const auto producer = graph.values[operand].producer)
                changeCounts[node] = std::max(changeCounts[node],
                                              changeCounts[*producer] + (devices[*producer] != devices[node] ? 1 : 0));
        }
    }
    return std::ranges::max(changeCounts);
}

TEST(PartitionTest, RandomPlacementsRunInOrderWithNearlyMinimalPartitions)
{
    std::mt19937 generator(1); // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 50; ++trial) {
        const auto graph = makeRandomDag(generator, 12);
        std::vector<Device> devices(graph->nodes.size());
        std::ranges::generate(devices, [&] { return generator() % 2 == 0 ? Device::Cpu : kGpu; });
        const std::vector<ort::Partition> partitions = ort::splitIntoPartitions(*graph, devices);

        std::set<ValueId> sharedValues(std::from_range, graph->inputs);
        std::multiset<NodeId> executedNodes;
        for (const ort::Partition& partition : partitions) {
            std::set<ValueId> availableValues = sharedValues;
            for (const NodeId node : partition.nodes) {
                EXPECT_EQ(devices[node], partition.device);
                for (const ValueId operand : graph->nodes[node].inputs)
                    EXPECT_TRUE(availableValues.contains(operand)) << "trial " << trial;
                availableValues.insert_range(graph->nodes[node].outputs);
                executedNodes.insert(node);
            }
            sharedValues.insert_range(partition.outputs);
        }
        EXPECT_EQ(executedNodes, std::multiset<NodeId>(std::from_range, graph->topologicalOrder));
        for (const ValueId output : graph->outputs)
            EXPECT_TRUE(sharedValues.contains(output));
        EXPECT_LE(partitions.size(), countMaxDeviceChanges(*graph, devices) + 2);
    }
}

} // namespace

} // namespace placelens::test
