#pragma once

#include "core/base/json.h"

#include <fmt/compile.h>

namespace placelens {

/// A streaming JSON writer, several times faster than building a Json for a file with one row per op. Each top-level
/// member and each row is on its own line, which suits grep and diff.
class JsonWriter
{
public:
    explicit JsonWriter(JsonStringEncoding encoding)
        : m_encoding(encoding)
    {}

    /// Writes a member of the current object. `key` must not need escaping.
    template <typename T>
    void writeMember(std::string_view key, const T& value)
    {
        writeKey(key);
        writeValue(value);
    }

    /// `value` is convertible to Json, or is a callable that writes the members of an object.
    template <typename T>
    void writeValue(const T& value)
    {
        writeSeparator();
        if constexpr (std::invocable<T>) {
            beginContainer('{');
            value();
            endContainer('}');
        } else if constexpr (std::same_as<T, Json>) {
            appendJson(value);
        } else if constexpr (std::same_as<T, std::nullptr_t>) {
            m_text += "null";
        } else if constexpr (std::integral<T>) {
            fmt::format_to(std::back_inserter(m_text), FMT_COMPILE("{}"), value);
        } else if constexpr (std::floating_point<T>) {
            appendFloat(value);
        } else if constexpr (std::convertible_to<T, std::string_view>) {
            appendString(value);
        } else if constexpr (requires { value.has_value(); }) {
            value ? writeValue(*value) : writeValue(nullptr);
        } else {
            beginContainer('[');
            for (const auto& element : value)
                writeValue(element);
            endContainer(']');
        }
    }

    /// Writes a member that is an array of objects. `writeRow` writes the members of one element of `rows`.
    template <typename Rows, typename RowWriter>
    void writeRows(std::string_view key, const Rows& rows, const RowWriter& writeRow)
    {
        writeKey(key);
        beginContainer('[');
        for (const auto& row : rows) {
            writeSeparator();
            if (m_depth == 2)
                m_text += "\n  ";
            writeValue([&] { writeRow(row); });
        }
        endContainer(']');
    }

    std::string takeText() { return std::move(m_text); }

private:
    void writeKey(std::string_view key);
    void writeSeparator();
    void beginContainer(char bracket);
    void endContainer(char bracket);
    void appendJson(const Json& json);
    void appendFloat(double number);
    void appendString(std::string_view text);

    JsonStringEncoding m_encoding;
    std::string m_text;
    std::size_t m_depth = 0;
};

} // namespace placelens
