#include "core/base/properties.h"

#include "core/base/json.h"

namespace placelens {

std::string formatProperty(const Property& property)
{
    return std::visit(
        []<typename T>(const T& value) -> std::string {
            if constexpr (std::same_as<T, std::monostate>)
                return "null";
            else if constexpr (std::same_as<T, bool>)
                return value ? "on" : "off";
            else
                return fmt::to_string(value);
        },
        property);
}

Json propertiesToJson(const Properties& properties)
{
    const auto convertValue = []<typename T>(const T& value) {
        if constexpr (std::same_as<T, std::monostate>)
            return Json();
        else
            return Json(value);
    };
    Json object = Json::object();
    for (const auto& [key, property] : properties)
        object[key] = std::visit(convertValue, property);
    return object;
}

Properties propertiesFromJson(const Json& object)
{
    Properties properties;
    for (const auto& [key, value] : object.items()) {
        if (value.is_null())
            properties[key] = std::monostate();
        else if (value.is_boolean())
            properties[key] = value.get<bool>();
        else if (value.is_number_integer())
            properties[key] = getRequired<std::int64_t>(object, key);
        else if (value.is_number())
            properties[key] = value.get<double>();
        else
            properties[key] = value.is_string() ? value.get<std::string>() : dumpJson(value, -1);
    }
    return properties;
}

} // namespace placelens
