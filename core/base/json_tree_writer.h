#pragma once

#include "core/base/json.h"

#include <ranges>
#include <utility>

namespace placelens {

/// Writes into a Json through the interface of JsonWriter. An object or a row that already exists is extended.
class JsonTreeWriter
{
public:
    explicit JsonTreeWriter(Json& object)
        : m_object(&object)
    {}

    template <typename T>
    void writeMember(std::string_view key, const T& value)
    {
        Json& member = (*m_object)[std::string(key)];
        if constexpr (std::invocable<T>)
            writeObject(member, value);
        else
            member = convertToJson(value);
    }

    template <typename Rows, typename RowWriter>
    void writeRows(std::string_view key, const Rows& rows, const RowWriter& writeRow)
    {
        Json& array = (*m_object)[std::string(key)];
        if (!array.is_array())
            array = Json::array();
        for (std::size_t rowIndex = 0; const auto& row : rows)
            writeObject(array[rowIndex++], [&] { writeRow(row); });
    }

private:
    template <typename T>
    static Json convertToJson(const T& value)
    {
        if constexpr (requires { value.has_value(); }) {
            return value ? convertToJson(*value) : Json();
        } else if constexpr (std::ranges::view<T> && !std::same_as<T, std::string_view>) {
            Json array = Json::array();
            for (const auto& element : value)
                array.push_back(convertToJson(element));
            return array;
        } else {
            return value;
        }
    }

    void writeObject(Json& object, const auto& writeMembers)
    {
        if (!object.is_object())
            object = Json::object();
        Json* const parentObject = std::exchange(m_object, &object);
        writeMembers();
        m_object = parentObject;
    }

    Json* m_object;
};

} // namespace placelens
