#include "core/model/dim_expression.h"

#include "core/base/text.h"

#include <algorithm>
#include <cctype>

namespace placelens {
namespace {

class DimExpressionParser
{
public:
    DimExpressionParser(std::string_view text, const DimBindings& dims)
        : m_remainingText(text)
        , m_dims(dims)
    {}

    std::optional<std::int64_t> evaluate()
    {
        const std::int64_t size = parseSum();
        return !m_hasError && m_referencesDim && trimWhitespace(m_remainingText).empty() && size >= 0
                   ? std::optional(size)
                   : std::nullopt;
    }

private:
    bool consumeToken(std::string_view token)
    {
        m_remainingText = trimWhitespace(m_remainingText);
        const bool isMatch = m_remainingText.starts_with(token);
        m_remainingText.remove_prefix(isMatch ? token.size() : 0);
        return isMatch;
    }

    std::int64_t parseSum()
    {
        for (std::int64_t result = parseTerm();;) {
            if (consumeToken("+"))
                m_hasError |= __builtin_add_overflow(result, parseTerm(), &result);
            else if (consumeToken("-"))
                m_hasError |= __builtin_sub_overflow(result, parseTerm(), &result);
            else
                return result;
        }
    }

    std::int64_t parseTerm()
    {
        for (std::int64_t result = parseOperand();;) {
            if (consumeToken("*")) {
                m_hasError |= __builtin_mul_overflow(result, parseOperand(), &result);
            } else if (consumeToken("//") || consumeToken("/")) {
                const std::int64_t divisor = parseOperand();
                m_hasError |= divisor <= 0 || result < 0;
                result /= std::max<std::int64_t>(divisor, 1);
            } else {
                return result;
            }
        }
    }

    std::int64_t parseOperand()
    {
        if (consumeToken("(") || consumeToken("floor(")) { // Every division rounds down.
            const std::int64_t innerValue = parseSum();
            m_hasError |= !consumeToken(")");
            return innerValue;
        }
        const auto isIdentifierCharacter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
        const std::string token(m_remainingText.begin(),
                                std::ranges::find_if_not(m_remainingText, isIdentifierCharacter));
        m_remainingText.remove_prefix(token.size());
        if (const auto dim = m_dims.find(token); dim != m_dims.end()) {
            m_referencesDim = true;
            return dim->second;
        }
        const auto number = parseNumber<std::int64_t>(token);
        m_hasError |= !number;
        return number.value_or(0);
    }

    std::string_view m_remainingText;
    const DimBindings& m_dims;
    bool m_referencesDim = false;
    bool m_hasError = false;
};

} // namespace

std::optional<std::int64_t> evaluateDimExpression(std::string_view text, const DimBindings& dims)
{
    constexpr std::size_t kMaxExpressionLength = 256; // Bounds the recursion depth.
    return text.size() > kMaxExpressionLength ? std::nullopt : DimExpressionParser(text, dims).evaluate();
}

} // namespace placelens
