#include "backends/ibm_z/config/name_pattern.h"

#include "backends/ibm_z/config/ecmascript_regex.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <re2/re2.h>

namespace placelens::ibm_z {
namespace {

constexpr std::string_view kRegexOperators = R"(\^$.|?*+()[]{})";
constexpr std::string_view kRewrittenNamePrefix = "(.*-)?";
constexpr std::string_view kRewrittenNameSuffix = "(-.*)?_[0-9]+";

/// The inverse of makeExactPattern. Returns nullopt if `pattern` contains a regex operator.
std::optional<std::string> parseLiteral(std::string_view pattern)
{
    std::string name;
    for (std::size_t index = 0; index < pattern.size(); ++index) {
        const bool isEscaped = pattern[index] == '\\' && index + 1 < pattern.size();
        index += isEscaped ? 1 : 0;
        if (kRegexOperators.contains(pattern[index]) != isEscaped)
            return std::nullopt;
        name += pattern[index];
    }
    return name;
}

std::shared_ptr<const RE2> compileRegex(const std::string& pattern)
{
    constexpr std::size_t kMaxQuotedBytes = 200;
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    try {
        auto regex = std::make_shared<const RE2>(translateEcmaScriptToRe2(pattern), options);
        if (!regex->ok())
            throw Error("{}", regex->error().substr(0, regex->error().find(": ")));
        return regex;
    } catch (const Error& error) {
        throw Error(R"(cannot use the regular expression "{}{}": {}.)",
                    escapeUnprintable(pattern.substr(0, kMaxQuotedBytes)),
                    pattern.size() > kMaxQuotedBytes ? "..." : "", error.what());
    }
}

} // namespace

std::string makeExactPattern(std::string_view name)
{
    std::string pattern;
    for (const char character : name) {
        if (kRegexOperators.contains(character))
            pattern += '\\';
        pattern += character;
    }
    return pattern;
}

std::string makeRewrittenNamePattern(std::string_view name)
{
    return std::string(kRewrittenNamePrefix).append(makeExactPattern(name)).append(kRewrittenNameSuffix);
}

NamePattern::NamePattern(std::string text)
    : m_text(std::move(text))
    , m_isRewrittenNamePattern(m_text.starts_with(kRewrittenNamePrefix) && m_text.ends_with(kRewrittenNameSuffix))
    , m_literal(parseLiteral(m_isRewrittenNamePattern ? m_text.substr(kRewrittenNamePrefix.size(),
                                                                      m_text.size() - kRewrittenNamePrefix.size() -
                                                                          kRewrittenNameSuffix.size())
                                                      : m_text))
{
    if (!m_literal)
        m_regex = compileRegex(m_text);
}

bool NamePattern::matches(const std::string& name) const
{
    if (m_literal && !m_isRewrittenNamePattern)
        return name == *m_literal;
    if (!m_regex)
        m_regex = compileRegex(m_text);
    return RE2::FullMatch(name, *m_regex);
}

} // namespace placelens::ibm_z
