#include "core/base/json.h"

#include "core/base/error.h"
#include "core/base/files.h"

#include <fmt/ranges.h>
#include <utf8_validity.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

namespace placelens {

namespace {

constexpr std::size_t kMaxJsonDepth = 100;

/// Whether `text` starts with a byte escape: a code point from U+EF80 to U+EFFF.
bool startsWithByteEscape(std::string_view text)
{
    return text.starts_with("\xEE\xBE") || text.starts_with("\xEE\xBF");
}

std::string escapeInvalidUtf8(std::string_view text)
{
    std::string escapedText;
    for (std::size_t validByteCount = 0; !text.empty(); text.remove_prefix(1)) {
        if (validByteCount == 0)
            validByteCount = utf8_range::SpanStructurallyValid(text.substr(0, 4));
        // An escape code point that already occurs in `text` is itself escaped, byte by byte.
        if (validByteCount > 0 && !startsWithByteEscape(text)) {
            escapedText += text.front();
            --validByteCount;
            continue;
        }
        const auto byte = static_cast<unsigned char>(text.front());
        escapedText += {'\xEE', static_cast<char>(0xBCU | byte >> 6U), static_cast<char>(0x80U | (byte & 0x3FU))};
        validByteCount = 0;
    }
    return escapedText;
}

void escapeJsonStrings(Json& json)
{
    if (json.is_string()) {
        json = escapeInvalidUtf8(json.get_ref<const std::string&>());
    } else if (json.is_array()) {
        for (Json& element : json)
            escapeJsonStrings(element);
    } else if (json.is_object()) {
        Json escapedObject = Json::object();
        for (auto& [key, value] : json.get_ref<Json::object_t&>()) {
            escapeJsonStrings(value);
            escapedObject[escapeInvalidUtf8(key)] = std::move(value);
        }
        json = std::move(escapedObject);
    }
}

std::string unescapeBytes(std::string_view text)
{
    std::string unescapedText;
    while (!text.empty()) {
        const bool isEscaped = startsWithByteEscape(text);
        unescapedText += isEscaped ? static_cast<char>((text[1] & 0x03) << 6 | (text[2] & 0x3F)) : text.front();
        text.remove_prefix(isEscaped ? 3 : 1);
    }
    return unescapedText;
}

/// Replaces nlohmann's DOM builder, which copies an object's members on each reallocation and has no nesting limit,
/// although copying and printing recurse. Members stay on a stack until their count is known.
class JsonBuilder final : public nlohmann::json_sax<Json>
{
public:
    JsonBuilder(JsonStringEncoding encoding, std::function<void(const Json&)> elementCallback)
        : m_encoding(encoding)
        , m_elementCallback(std::move(elementCallback))
    {}

    Json build(std::string_view text)
    {
        Json::sax_parse(text, this);
        return std::move(m_values.back());
    }

    bool null() override { return addValue(nullptr); }
    bool boolean(bool value) override { return addValue(value); }
    bool number_integer(number_integer_t value) override { return addValue(value); }
    bool number_unsigned(number_unsigned_t value) override { return addValue(value); }
    bool number_float(number_float_t value, const string_t& /*text*/) override { return addValue(value); }
    bool string(string_t& text) override { return addValue(decodeString(text)); }
    bool binary(binary_t& /*bytes*/) override { return false; }
    bool start_array(std::size_t /*size*/) override { return beginContainer(); }
    bool start_object(std::size_t /*size*/) override { return beginContainer(); }

    bool key(string_t& text) override
    {
        m_keys.push_back(decodeString(text));
        return true;
    }

    bool end_array() override
    {
        return endContainer(getOpenMembers() | std::views::as_rvalue | std::ranges::to<Json::array_t>());
    }

    bool end_object() override
    {
        const std::size_t memberCount = getOpenMembers().size();
        Json::object_t object;
        object.reserve(memberCount);
        for (auto [name, value] : std::views::zip(std::span(m_keys).last(memberCount), getOpenMembers()))
            object[name] = std::move(value);
        m_keys.resize(m_keys.size() - memberCount);
        return endContainer(std::move(object));
    }

    bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override
    {
        throw JsonSyntaxError("the content is not valid JSON: {}.", describeJsonError(error));
    }

private:
    std::string decodeString(const std::string& text) const
    {
        return m_encoding == JsonStringEncoding::Lossless && text.contains(kByteEscapeLeadByte) ? unescapeBytes(text)
                                                                                                : text;
    }

    std::span<Json> getOpenMembers() { return std::span(m_values).subspan(m_containerOffsets.back()); }

    bool beginContainer()
    {
        if (m_containerOffsets.size() == kMaxJsonDepth)
            throw Error("the JSON is nested more than {} deep.", kMaxJsonDepth);
        m_containerOffsets.push_back(m_values.size());
        return true;
    }

    bool endContainer(Json container)
    {
        m_values.resize(m_containerOffsets.back());
        m_containerOffsets.pop_back();
        return addValue(std::move(container));
    }

    bool addValue(Json value)
    {
        if (m_elementCallback && m_containerOffsets.size() == 1 && m_keys.empty())
            m_elementCallback(value);
        else
            m_values.push_back(std::move(value));
        return true;
    }

    JsonStringEncoding m_encoding;
    std::function<void(const Json&)> m_elementCallback;
    std::vector<Json> m_values;
    std::vector<std::string> m_keys;
    std::vector<std::size_t> m_containerOffsets; // Start index in m_values of each open container.
};

} // namespace

Json parseJson(std::string_view text, JsonStringEncoding encoding)
{
    return JsonBuilder(encoding, {}).build(text);
}

void forEachJsonElement(std::string_view text, const std::function<void(const Json&)>& visit)
{
    JsonBuilder(JsonStringEncoding::Lossless, visit).build(text);
}

Json readJsonFile(const std::filesystem::path& path)
{
    const std::string text = readTextFile(path);
    try {
        return parseJson(text);
    } catch (const Error& error) {
        throw Error("cannot read {}: {}", path.string(), error.what());
    }
}

std::string describeJsonError(const Json::exception& error)
{
    const std::string_view message = error.what();
    return std::string(message.substr(message.find("] ") + 2));
}

std::string dumpJson(const Json& json, int indent)
{
    std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
    // JSON allows the control characters U+007F to U+009F unescaped, but a terminal would interpret them.
    const auto isControlCharacter = [](unsigned char firstByte, unsigned char secondByte) {
        return firstByte == 0x7F || (firstByte == 0xC2 && secondByte < 0xA0);
    };
    if (std::ranges::adjacent_find(text, isControlCharacter) == text.end())
        return text;
    return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

std::string dumpLosslessJson(const Json& json)
{
    std::string text = dumpJson(json, -1);
    if (!text.contains("\xEF\xBF\xBD") && !text.contains(kByteEscapeLeadByte) && !text.contains("\\u"))
        return text;
    Json escapedJson = json;
    escapeJsonStrings(escapedJson);
    return dumpJson(escapedJson, -1);
}

void requireFormat(const Json& document, std::string_view format, int maxVersion)
{
    if (!document.is_object() || document.value("format", Json()) != format)
        throw Error(R"(the document does not declare "format": "{}".)", format);
    const Json version = document.value("version", Json());
    if (!version.is_number() || version < 1 || version != std::floor(version.get<double>()))
        throw Error(R"("version" is {}; expected an integer of at least 1.)", dumpJson(version, -1));
    if (version > maxVersion)
        throw NewerVersionError("the file is {} version {}, and this PlaceLens reads up to version {}. Update "
                                "PlaceLens.",
                                format, version.dump(), maxVersion);
}

void requireIntegerInRange(const Json& value, std::string_view key, std::int64_t minValue, std::uint64_t maxValue)
{
    if (value.is_number()) {
        const auto number = value.get<long double>();
        if (number == std::floor(number) && number >= minValue && number <= maxValue)
            return;
    }
    throw Error(R"("{}" is invalid: {} is not an integer from {} to {}.)", key, dumpJson(value, -1), minValue,
                maxValue);
}

void requireNonNegative(const Json& number, std::string_view key)
{
    if (number < 0)
        throw Error(R"("{}" is {}, and cannot be negative.)", key, number.dump());
}

void throwMissingKey(std::string_view key)
{
    throw Error(R"(the key "{}" is missing.)", key);
}

const Json& getMember(const Json& object, std::string_view key)
{
    static const Json nullValue;
    const auto it = object.find(key);
    return it == object.end() ? nullValue : *it;
}

void rejectUnknownKeys(const Json& object, const std::vector<std::string_view>& knownKeys, std::string_view objectName)
{
    if (!object.is_object())
        throw Error("{} must be a JSON object, but has type {}.", objectName, object.type_name());
    for (const auto& entry : object.items()) {
        if (!std::ranges::contains(knownKeys, entry.key()))
            throw Error(R"({} has the unknown key "{}". Valid keys are: {}.)", objectName, entry.key(),
                        fmt::join(std::span(knownKeys), ", "));
    }
}

} // namespace placelens
