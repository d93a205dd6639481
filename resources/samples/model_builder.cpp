#include "resources/samples/model_builder.h"

#include "core/base/files.h"
#include "core/model/proto_conversion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace placelens::samples {
namespace {

void declareValue(onnx::ValueInfoProto& value, const std::string& name, DataType dtype, const ModelBuilder::Dims& dims)
{
    value.set_name(name);
    *value.mutable_type() = toProto(TensorType{dtype, Shape()});
    for (const auto& dim : dims) {
        auto* dimProto = value.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim();
        if (const auto* size = std::get_if<std::int64_t>(&dim))
            dimProto->set_dim_value(*size);
        else
            dimProto->set_dim_param(std::get<std::string>(dim));
    }
}

} // namespace

ModelBuilder::ModelBuilder()
{
    m_model.set_ir_version(8);
    m_model.set_producer_name("PlaceLens");
    m_model.add_opset_import()->set_version(17);
    m_model.mutable_graph()->set_name("sample");
}

std::string ModelBuilder::addInput(const std::string& name, DataType dtype, const Dims& dims)
{
    declareValue(*m_model.mutable_graph()->add_input(), name, dtype, dims);
    return name;
}

void ModelBuilder::addOutput(const std::string& name, const Dims& dims)
{
    m_model.mutable_graph()->mutable_node()->rbegin()->set_output(0, name);
    declareValue(*m_model.mutable_graph()->add_output(), name, DataType::Float32, dims);
}

std::string ModelBuilder::addWeight(const Shape& shape, float halfRange, float mean)
{
    std::vector<float> values(static_cast<std::size_t>(getElementCount(shape)));
    std::uniform_real_distribution<float> distribution(mean - halfRange, mean + halfRange);
    std::ranges::generate(values, [&] { return distribution(m_rng); });
    return addConstant("weight", Tensor::fromVector(DataType::Float32, shape, std::move(values)));
}

std::string ModelBuilder::addScaledWeight(const Shape& shape, std::int64_t fanIn)
{
    return addWeight(shape, std::sqrt(3 / static_cast<float>(fanIn)));
}

std::string ModelBuilder::addScalar(float value)
{
    return addConstant("constant", Tensor::fromVector(DataType::Float32, {}, std::vector{value}));
}

std::string ModelBuilder::addInts(const Shape& values)
{
    return addConstant("constant", Tensor::fromVector(DataType::Int64, {std::ssize(values)}, values));
}

std::string ModelBuilder::addNode(const std::string& type, const std::vector<std::string>& inputs,
                                  const AttributeList& attributeList)
{
    onnx::NodeProto& node = *m_model.mutable_graph()->add_node();
    node.set_op_type(type);
    node.set_name(makeUniqueName(type));
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(node.name() + "_output_0");
    Attributes attributes;
    for (const auto& [name, entry] : attributeList)
        attributes.set(name, entry);
    addAttributes(attributes, node);
    return node.output(0);
}

void ModelBuilder::save(const std::filesystem::path& path) const
{
    writeFileAtomically(path, m_model.SerializeAsString());
}

std::string ModelBuilder::makeUniqueName(const std::string& stem)
{
    std::string name = fmt::format("/{}/{}", m_scope, stem);
    const int useCount = m_nameCounts[name]++;
    return useCount == 0 ? name : fmt::format("{}_{}", name, useCount);
}

std::string ModelBuilder::addConstant(const std::string& stem, const Tensor& tensor)
{
    onnx::TensorProto& proto = *m_model.mutable_graph()->add_initializer();
    proto = toProto(tensor);
    proto.set_name(makeUniqueName(stem));
    return proto.name();
}

} // namespace placelens::samples
