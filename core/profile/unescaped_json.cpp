#include "core/profile/unescaped_json.h"

#include "core/base/json.h"

namespace placelens {
namespace {

std::string makeJsonLiteral(std::string_view content)
{
    std::string literal = '"' + std::string(content) + '"';
    return content.contains('\\') && Json::accept(literal) ? literal : dumpLosslessJson(content);
}

} // namespace

std::string escapeJsonStrings(std::string_view text, std::string_view prefix, std::string_view suffix,
                              std::string_view objectEnd)
{
    std::string escapedText;
    for (std::size_t prefixOffset = 0; (prefixOffset = text.find(prefix)) != std::string_view::npos;) {
        const std::size_t contentStart = prefixOffset + prefix.size();
        const std::size_t objectEndOffset =
            objectEnd.empty() ? std::string_view::npos : text.find(objectEnd, contentStart);
        const std::size_t searchEnd =
            objectEndOffset == std::string_view::npos ? text.size() : objectEndOffset + objectEnd.size();
        const std::size_t suffixOffset = text.substr(0, searchEnd).find(suffix, contentStart);
        if (suffixOffset == std::string_view::npos) {
            escapedText.append(text.substr(0, searchEnd));
            text.remove_prefix(searchEnd);
            continue;
        }
        const std::size_t contentEnd = suffixOffset + suffix.find('"');
        escapedText.append(text.substr(0, contentStart - 1))
            .append(makeJsonLiteral(text.substr(contentStart, contentEnd - contentStart)));
        text.remove_prefix(contentEnd + 1);
    }
    escapedText.append(text);
    return escapedText;
}

std::string decodeUnescapedName(std::string_view name)
{
    return name.contains('\\') ? parseJson(makeJsonLiteral(name)).get<std::string>() : std::string(name);
}

} // namespace placelens
