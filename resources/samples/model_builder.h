#pragma once

#include "core/model/attributes.h"
#include "core/model/tensor.h"

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <random>
#include <variant>

namespace placelens::samples {

/// Builds a model with seeded weights and PyTorch-style node names. Tensors are identified by name.
class ModelBuilder
{
public:
    using Dims = std::vector<std::variant<std::int64_t, std::string>>;
    using AttributeList = std::vector<std::pair<std::string, Attributes::Entry>>;

    ModelBuilder();

    /// Sets the module of subsequent nodes and weights, such as "layer.0/attention".
    void setScope(std::string scope) { m_scope = std::move(scope); }

    std::string addInput(const std::string& name, DataType dtype, const Dims& dims);
    /// Renames the last node's output to `name` and makes it a graph output.
    void addOutput(const std::string& name, const Dims& dims);

    /// Adds a weight that is uniformly distributed in `mean` ± `halfRange`.
    std::string addWeight(const Shape& shape, float halfRange, float mean = 0);
    /// Adds a weight that is scaled so that a dot product over `fanIn` values preserves their variance.
    std::string addScaledWeight(const Shape& shape, std::int64_t fanIn);
    std::string addScalar(float value);
    std::string addInts(const Shape& values);

    std::string addNode(const std::string& type, const std::vector<std::string>& inputs,
                        const AttributeList& attributeList = {});

    void save(const std::filesystem::path& path) const;

private:
    std::string makeUniqueName(const std::string& stem);
    std::string addConstant(const std::string& stem, const Tensor& tensor);

    onnx::ModelProto m_model;
    std::string m_scope;
    std::map<std::string, int> m_nameCounts;
    std::mt19937 m_rng{1};
};

void buildCnn(ModelBuilder& model);
void buildEncoder(ModelBuilder& model);
void buildFraudLstm(ModelBuilder& model);

} // namespace placelens::samples
