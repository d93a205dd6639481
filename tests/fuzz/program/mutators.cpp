#include "tests/fuzz/program/mutators.h"

#include "core/base/json.h"

#include <google/protobuf/reflection.h>
#include <onnx/onnx_pb.h>

namespace placelens::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

const auto& chooseRandomElement(const auto& values, std::mt19937& rng)
{
    return values[rng() % values.size()];
}

std::int64_t generateEdgeCaseInteger(std::mt19937& rng)
{
    constexpr auto boundaryValues =
        std::to_array<std::int64_t>({INT64_MIN, INT32_MIN, 65536, INT32_MAX, 1LL << 32, 1LL << 62, INT64_MAX});
    return rng() % 4 == 0 ? chooseRandomElement(boundaryValues, rng)
                          : static_cast<std::int64_t>(rng() % (rng() % 2 == 0 ? 8 : 30)) - 3;
}

double generateEdgeCaseFloat(std::mt19937& rng)
{
    return chooseRandomElement(std::array{0.0, -1.0, 0.5, 1e-320, 1e18, 1e38, 1e308, -1e308}, rng);
}

std::string mutateString(std::string text)
{
    const std::size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
    return text;
}

struct ModelParts
{
    std::vector<Message*> messages;
    std::vector<std::string> strings = {""};
};

std::vector<const FieldDescriptor*> listSetFields(const Message& message)
{
    std::vector<const FieldDescriptor*> fields;
    message.GetReflection()->ListFields(message, &fields);
    return fields;
}

void collectParts(Message& message, ModelParts& parts)
{
    parts.messages.push_back(&message);
    const auto& reflection = *message.GetReflection();
    for (const FieldDescriptor* field : listSetFields(message)) {
        for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
            if (field->type() == FieldDescriptor::TYPE_MESSAGE)
                collectParts(field->is_repeated() ? *reflection.MutableRepeatedMessage(&message, field, i)
                                                  : *reflection.MutableMessage(&message, field),
                             parts);
            else if (field->type() == FieldDescriptor::TYPE_STRING)
                parts.strings.push_back(field->is_repeated() ? reflection.GetRepeatedString(message, field, i)
                                                             : reflection.GetString(message, field));
        }
    }
}

/// Mutates `field`, or one element if the field is repeated.
void mutateField(Message& message, const FieldDescriptor* field, const ModelParts& parts, std::mt19937& rng)
{
    const auto& reflection = *message.GetReflection();
    const auto setField = [&]<typename Value>(auto setter, const Value& value) {
        if (!field->is_repeated())
            return (reflection.*setter)(&message, field, value);
        const auto elements = reflection.GetMutableRepeatedFieldRef<Value>(&message, field);
        const auto index = static_cast<int>(rng() % static_cast<unsigned>(elements.size() + 1));
        return index == elements.size() ? elements.Add(value) : elements.Set(index, value);
    };
    using google::protobuf::Reflection;
    using SetString = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64:
        setField(&Reflection::SetInt64, generateEdgeCaseInteger(rng));
        return;
    case FieldDescriptor::CPPTYPE_INT32:
        setField(&Reflection::SetInt32, static_cast<std::int32_t>(generateEdgeCaseInteger(rng)));
        return;
    case FieldDescriptor::CPPTYPE_ENUM:
        setField(&Reflection::SetEnumValue,
                 static_cast<std::int32_t>(rng() % static_cast<unsigned>(field->enum_type()->value_count())));
        return;
    case FieldDescriptor::CPPTYPE_FLOAT:
        setField(&Reflection::SetFloat, static_cast<float>(generateEdgeCaseFloat(rng)));
        return;
    case FieldDescriptor::CPPTYPE_STRING: {
        const std::string& text = chooseRandomElement(parts.strings, rng);
        setField(static_cast<SetString>(&Reflection::SetString), rng() % 4 == 0 ? mutateString(text) : text);
        return;
    }
    case FieldDescriptor::CPPTYPE_MESSAGE: {
        std::vector<std::string> crossoverMessages = {""};
        for (const Message* part : parts.messages) {
            if (part->GetDescriptor() == field->message_type())
                crossoverMessages.push_back(part->SerializeAsString());
        }
        Message& addedMessage = field->is_repeated() ? *reflection.AddMessage(&message, field)
                                                     : *reflection.MutableMessage(&message, field);
        std::ignore = addedMessage.ParseFromString(chooseRandomElement(crossoverMessages, rng));
        return;
    }
    default:
        return;
    }
}

/// Most test models pass shapes and axes as graph inputs, whose values are not visible to shape inference.
void convertRandomInputToConstant(onnx::GraphProto& graph, std::mt19937& rng)
{
    if (graph.input().empty())
        return;
    const onnx::ValueInfoProto& input =
        graph.input(static_cast<int>(rng() % static_cast<unsigned>(graph.input_size())));
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    std::int64_t count = 1;
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
        tensor.add_dims(dim.dim_value());
        count = std::min<std::int64_t>(count * std::clamp<std::int64_t>(dim.dim_value(), 0, 64), 64);
    }
    for (; count > 0; --count) {
        if (tensor.data_type() == onnx::TensorProto::INT64)
            tensor.add_int64_data(generateEdgeCaseInteger(rng));
        else if (tensor.data_type() == onnx::TensorProto::FLOAT)
            tensor.add_float_data(static_cast<float>(generateEdgeCaseFloat(rng)));
        else
            tensor.add_int32_data(static_cast<std::int32_t>(generateEdgeCaseInteger(rng)));
    }
}

void collectValues(Json& json, std::vector<Json*>& values)
{
    values.push_back(&json);
    if (json.is_structured()) {
        for (Json& element : json)
            collectValues(element, values);
    }
}

} // namespace

std::optional<std::string> mutateModel(std::string_view bytes, std::mt19937& rng)
{
    onnx::ModelProto model;
    if (!model.ParseFromString(bytes))
        return std::nullopt;
    if (rng() % 8 == 0) {
        convertRandomInputToConstant(*model.mutable_graph(), rng);
        return model.SerializeAsString();
    }
    ModelParts parts;
    collectParts(model, parts);
    // ONNX shape inference is not instrumented, so it gives no coverage feedback. Attributes control most of its
    // branches.
    std::vector<Message*> attributes = parts.messages;
    std::erase_if(attributes,
                  [](const Message* part) { return part->GetDescriptor() != onnx::AttributeProto::descriptor(); });
    Message& message = *chooseRandomElement(attributes.empty() || rng() % 3 != 0 ? parts.messages : attributes, rng);
    const auto presentFields = listSetFields(message);
    const auto& descriptor = *message.GetDescriptor();
    if (presentFields.empty() || rng() % 8 == 0)
        mutateField(message,
                    descriptor.field(static_cast<int>(rng() % static_cast<unsigned>(descriptor.field_count()))), parts,
                    rng);
    else if (const FieldDescriptor* field = chooseRandomElement(presentFields, rng); rng() % 5 != 0)
        mutateField(message, field, parts, rng);
    else if (field->is_repeated())
        message.GetReflection()->RemoveLast(&message, field);
    else
        message.GetReflection()->ClearField(&message, field);
    return model.SerializeAsString();
}

std::optional<std::string> mutateJson(std::string_view text, std::mt19937& rng)
try {
    Json json = parseJson(text);
    std::vector<Json*> values;
    collectValues(json, values);
    Json& value = *chooseRandomElement(values, rng);
    if (rng() % 4 == 0)
        value = Json(*chooseRandomElement(values, rng));
    else if (value.is_string())
        value = mutateString(value);
    else if (!value.is_structured() || value.empty())
        value = rng() % 2 == 0 ? Json(generateEdgeCaseInteger(rng)) : Json(generateEdgeCaseFloat(rng));
    else if (value.is_array() && rng() % 2 == 0)
        value.push_back(Json(chooseRandomElement(value, rng)));
    else
        value.erase(std::next(value.begin(), static_cast<std::ptrdiff_t>(rng() % value.size())));
    return dumpLosslessJson(json);
} catch (const Error&) {
    return std::nullopt;
}

} // namespace placelens::fuzz
