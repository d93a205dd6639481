#pragma once

#include "core/base/error.h"
#include "core/base/json_fwd.h"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace placelens {

/// The file is valid, but its format version requires a newer PlaceLens.
class NewerVersionError : public Error
{
public:
    using Error::Error;
};

class JsonSyntaxError : public Error
{
public:
    using Error::Error;
};

/// How strings encode bytes that are not UTF-8: Lossy as in dumpJson, or Lossless as in dumpLosslessJson.
enum class JsonStringEncoding : std::uint8_t { Lossy, Lossless };

/// Parses `text`. A JsonSyntaxError reports the line and the column.
Json parseJson(std::string_view text, JsonStringEncoding encoding = JsonStringEncoding::Lossless);

/// Parses the array in `text` and calls `visit` on each element, with only one element in memory at a time.
void forEachJsonElement(std::string_view text, const std::function<void(const Json&)>& visit);

/// Parses the file at `path`. An error reports the path, the line and the column.
Json readJsonFile(const std::filesystem::path& path);

/// Returns the message of `error` without nlohmann's error id.
std::string describeJsonError(const Json::exception& error);

/// Serializes `json`, replacing bytes that are not UTF-8 with U+FFFD. A negative `indent` produces a single line.
std::string dumpJson(const Json& json, int indent = 1);

inline constexpr std::string_view kByteEscapeLeadByte = "\xEE"; // UTF-8 lead byte of U+EF80 to U+EFFF.

/// Returns a single line that round-trips through parseJson. Bytes that are not UTF-8 are escaped as U+EF80 to U+EFFF.
std::string dumpLosslessJson(const Json& json);

/// Throws unless `document` declares `format` and a version of at most `maxVersion`.
void requireFormat(const Json& document, std::string_view format, int maxVersion);

/// Throws if `object` has a key that is not in `knownKeys`, so that a misspelt setting is not silently ignored.
void rejectUnknownKeys(const Json& object, const std::vector<std::string_view>& knownKeys, std::string_view objectName);

/// Returns null if `key` is missing. Iterating over null visits no element.
const Json& getMember(const Json& object, std::string_view key);

void requireIntegerInRange(const Json& value, std::string_view key, std::int64_t minValue, std::uint64_t maxValue);

/// Throws unless T can represent `value`. nlohmann would truncate 1.5 to 1, wrap -1, and drop excess array elements.
template <typename T>
void requireRepresentable(const Json& value, std::string_view key)
{
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
        requireIntegerInRange(value, key, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (const Json& element : value)
            requireRepresentable<typename T::mapped_type>(element, key);
    } else if constexpr (std::ranges::range<T> && !std::same_as<T, std::string> && !std::same_as<T, Json>) {
        if constexpr (requires { std::tuple_size<T>::value; }) { // NOLINT(modernize-type-traits): _v cannot fail.
            if (value.size() != std::tuple_size_v<T>)
                throw Error(R"("{}" needs {} values, and has {}.)", key, std::tuple_size_v<T>, value.size());
        }
        for (const Json& element : value)
            requireRepresentable<typename T::value_type>(element, key);
    }
}

/// Throws an Error that names `key` if `value` is not a T.
template <typename T>
T convertJson(const Json& value, std::string_view key)
{
    requireRepresentable<T>(value, key);
    try {
        return value.get<T>();
    } catch (const Json::exception& error) {
        throw Error(R"("{}" is invalid: {}.)", key, describeJsonError(error));
    }
}

/// Returns nullopt if `key` is missing or null. Throws an Error that names `key` if its value is not a T.
template <typename T>
std::optional<T> getOptional(const Json& object, std::string_view key)
{
    const auto it = object.find(key);
    if (it == object.end() || it->is_null())
        return std::nullopt;
    return std::make_optional<T>(convertJson<T>(*it, key));
}

[[noreturn]] void throwMissingKey(std::string_view key);

template <typename T>
T getRequired(const Json& object, std::string_view key)
{
    if (auto value = getOptional<T>(object, key))
        return std::move(*value);
    throwMissingKey(key);
}

void requireNonNegative(const Json& number, std::string_view key);

template <typename Number>
Number getNonNegative(const Json& object, std::string_view key)
{
    const auto number = getRequired<Number>(object, key);
    requireNonNegative(number, key);
    return number;
}

} // namespace placelens
