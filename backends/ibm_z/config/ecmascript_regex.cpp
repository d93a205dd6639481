#include "backends/ibm_z/config/ecmascript_regex.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace placelens::ibm_z {
namespace {

std::string escapeByte(unsigned byte)
{
    // "_" is not escaped, so that stripIdSuffix() still matches an id suffix.
    return byte == '_' ? "_" : fmt::format("\\x{:02x}", byte);
}

class EcmaScriptTranslator
{
public:
    explicit EcmaScriptTranslator(std::string_view pattern)
        : m_remainingPattern(pattern)
    {}

    std::string translate()
    {
        std::string result;
        while (!m_remainingPattern.empty())
            result += translateToken();
        return result;
    }

private:
    bool consumePrefix(std::string_view prefix)
    {
        const bool isPresent = m_remainingPattern.starts_with(prefix);
        m_remainingPattern.remove_prefix(isPresent ? prefix.size() : 0);
        return isPresent;
    }

    char consumeByte()
    {
        if (m_remainingPattern.empty())
            throw Error("the pattern ends inside an escape or a character class");
        const char byte = m_remainingPattern.front();
        m_remainingPattern.remove_prefix(1);
        return byte;
    }

    /// Returns the text before `terminator`, and consumes both.
    std::string_view consumeUntil(std::string_view terminator)
    {
        const std::string_view text = m_remainingPattern.substr(0, m_remainingPattern.find(terminator));
        m_remainingPattern.remove_prefix(text.size());
        if (!consumePrefix(terminator))
            throw Error("missing {}", terminator);
        return text;
    }

    std::string translateToken()
    {
        switch (const char byte = consumeByte()) {
        case '\\':
            return translateEscape(false);
        case '[':
            return translateClass();
        case '{':
            return translateRepetition();
        case '(':
            return translateGroupStart();
        case '.':
            return R"([^\n\r])";
        default:
            return {byte};
        }
    }

    std::string translateGroupStart()
    {
        if (m_remainingPattern.starts_with("?=") || m_remainingPattern.starts_with("?!"))
            throw Error("the lookahead ({}...) is not supported. List the names, or exclude them with an earlier rule",
                        m_remainingPattern.substr(0, 2));
        if (!consumePrefix("?:") && m_remainingPattern.starts_with('?'))
            throw Error("ECMAScript has no group that starts with ({}",
                        escapeUnprintable(m_remainingPattern.substr(0, 2)));
        return "(?:";
    }

    /// RE2 would parse a malformed count, or a count with a leading zero, as literal text.
    std::string translateRepetition()
    {
        const std::string_view counts = consumeUntil("}");
        const std::size_t commaIndex = counts.find(',');
        const std::string_view maxText = commaIndex == std::string_view::npos ? counts : counts.substr(commaIndex + 1);
        const auto minCount = parseNumber<std::uint16_t>(counts.substr(0, commaIndex));
        const auto maxCount = parseNumber<std::uint16_t>(maxText);
        if (!minCount || (!maxCount && !maxText.empty()))
            throw Error("invalid repetition size: {{{}}}", escapeUnprintable(counts));
        return fmt::format("{{{},{}}}", *minCount, maxCount ? std::to_string(*maxCount) : "");
    }

    std::string translateClass()
    {
        const bool isNegated = consumePrefix("^");
        if (consumePrefix("]"))
            return isNegated ? R"([\x00-\xff])" : R"([^\x00-\xff])";
        std::string result = isNegated ? "[^" : "[";
        while (!consumePrefix("]")) {
            if (consumePrefix("[.") || consumePrefix("[="))
                throw Error("collating elements and equivalence classes are not supported");
            if (consumePrefix("[:"))
                result += fmt::format("[:{}:]", consumeUntil(":]"));
            else if (const char byte = consumeByte(); byte == '\\')
                result += translateEscape(true);
            else
                result += byte == '-' ? "-" : escapeByte(static_cast<unsigned char>(byte));
        }
        return result + ']';
    }

    std::string translateHexDigits(std::size_t digitCount)
    {
        const std::string_view digits = m_remainingPattern.substr(0, digitCount);
        unsigned value = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr - digits.data() !=
                static_cast<std::ptrdiff_t>(digitCount) ||
            value > 0xff)
            throw Error("the escape with the digits '{}' is not one byte in hexadecimal", escapeUnprintable(digits));
        m_remainingPattern.remove_prefix(digitCount);
        return escapeByte(value);
    }

    std::string translateEscape(bool isInClass)
    {
        const char byte = consumeByte();
        if (byte >= '1' && byte <= '9')
            throw Error("the backreference \\{} is not supported", byte);
        if (byte == 'c')
            throw Error("the control escape \\c is not supported. Use \\x");
        if (byte == 'x' || byte == 'u')
            return translateHexDigits(byte == 'x' ? 2 : 4);
        if (byte == 's' || byte == 'S') { // RE2's own \s omits the vertical tab.
            const std::string name = byte == 's' ? "[:space:]" : "[:^space:]";
            return isInClass ? name : '[' + name + ']';
        }
        if (byte == '0' || (byte == 'b' && isInClass))
            return escapeByte(byte == '0' ? 0 : '\b');
        if (std::string_view("bBdDwWfnrtv").contains(byte))
            return {'\\', byte};
        return escapeByte(static_cast<unsigned char>(byte));
    }

    std::string_view m_remainingPattern;
};

} // namespace

std::string translateEcmaScriptToRe2(std::string_view pattern)
{
    return EcmaScriptTranslator(pattern).translate();
}

} // namespace placelens::ibm_z
