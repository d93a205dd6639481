#pragma once

#include "core/model/graph.h"

#include <fmt/format.h>

#include <initializer_list>
#include <memory>
#include <random>
#include <string>

namespace placelens::cpu {

/// Builds a synthetic network in ONNX's text syntax, and samples its hyperparameters from a seeded generator. Each
/// method that adds a value returns the value's name.
class NetworkBuilder
{
public:
    explicit NetworkBuilder(unsigned seed);

    std::string addInput(std::string_view type, const Shape& shape);
    /// Every element is `value`. The tensor is not allocated before a run.
    std::string addFilledTensor(const Shape& shape, double value, std::string_view type = "float");
    std::string addScalar(double value);
    std::string addInt64Constant(const Shape& values);

    /// Adds a node with one output, as in addNode("Relu({})", x).
    template <typename... Args>
    std::string addNode(fmt::format_string<Args...> nodeText, Args&&... args)
    {
        return addNodeWithOutputs(1, fmt::format(nodeText, std::forward<Args>(args)...)).front();
    }
    std::vector<std::string> addNodeWithOutputs(std::size_t outputCount, std::string_view nodeText);

    /// Samples a multiple of `step` from `minSize` to `maxSize`, log-uniformly.
    std::int64_t sampleSize(std::int64_t minSize, std::int64_t maxSize, std::int64_t step = 1);
    bool sampleBernoulli(double probability);
    std::int64_t sampleChoice(std::initializer_list<std::int64_t> choices);

    /// Adds the FLOPs and weight bytes of a layer that applies each of its `weightCount` weights `useCount` times.
    void recordLayerCost(std::int64_t weightCount, std::int64_t useCount);
    double getFlops() const { return m_flops; }
    double getWeightBytes() const { return m_weightBytes; }

    /// Loads and binds the network through the same code path as a user's model.
    std::shared_ptr<const Graph> buildGraph(const std::string& output) const;

private:
    std::string generateName();

    std::mt19937 m_randomEngine;
    std::vector<std::string> m_inputs;
    std::string m_nodeText;
    int m_nameCount = 0;
    double m_flops = 0;
    double m_weightBytes = 0;
};

} // namespace placelens::cpu
