#pragma once

#include "core/base/json_fwd.h"

#include <cstdint>
#include <map>
#include <string>
#include <variant>

namespace placelens {

/// A JSON scalar. std::monostate is null.
using Property = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

/// Settings or results that belong to a provider. The core stores and compares them without interpreting them.
using Properties = std::map<std::string, Property, std::less<>>;

/// Returns `defaultValue` unless `key` holds a T.
template <typename T>
T getProperty(const Properties& properties, std::string_view key, const T& defaultValue = {})
{
    const auto it = properties.find(key);
    const T* value = it == properties.end() ? nullptr : std::get_if<T>(&it->second);
    return value ? *value : defaultValue;
}

/// Formats `property` for display. A boolean is "on" or "off".
std::string formatProperty(const Property& property);

Json propertiesToJson(const Properties& properties);

/// A member that is an array or an object becomes its JSON text.
Properties propertiesFromJson(const Json& object);

} // namespace placelens
