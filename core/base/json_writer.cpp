#include "core/base/json_writer.h"

#include "core/base/text.h"

#include <algorithm>
#include <cmath>

namespace placelens {

void JsonWriter::writeKey(std::string_view key)
{
    writeSeparator();
    m_text.append(m_depth == 1 ? "\n \"" : "\"").append(key).append(m_depth == 1 ? "\": " : "\":");
}

void JsonWriter::writeSeparator()
{
    if (!m_text.empty() && !std::string_view("{[:, ").contains(m_text.back()))
        m_text += ',';
}

void JsonWriter::beginContainer(char bracket)
{
    m_text += bracket;
    ++m_depth;
}

void JsonWriter::endContainer(char bracket)
{
    if (--m_depth > 0)
        m_text += bracket;
    else
        m_text += {'\n', bracket, '\n'};
}

void JsonWriter::appendJson(const Json& json)
{
    m_text += m_encoding == JsonStringEncoding::Lossless ? dumpLosslessJson(json) : dumpJson(json, -1);
}

void JsonWriter::appendFloat(double number)
{
    if (!std::isfinite(number)) {
        m_text += "null";
        return;
    }
    const std::size_t startOffset = m_text.size();
    fmt::format_to(std::back_inserter(m_text), FMT_COMPILE("{}"), number);
    if (m_text.find_first_of(".e", startOffset) == std::string::npos)
        m_text += ".0";
}

void JsonWriter::appendString(std::string_view text)
{
    const auto needsEscaping = [](char byte) {
        return byte == '"' || byte == '\\' || byte == kByteEscapeLeadByte.front();
    };
    if (std::ranges::none_of(text, needsEscaping) && escapeUnprintable(text) == text)
        m_text.append(1, '"').append(text).append(1, '"');
    else
        appendJson(text);
}

} // namespace placelens
