#include "backends/ibm_z/config/ecmascript_regex.h"
#include "backends/ibm_z/config/name_pattern.h"
#include "core/placement/pattern_filter.h"
#include "tests/support/errors.h"

#include <gmock/gmock.h>

#include <random>
#include <regex>

namespace placelens::test {
namespace {

std::string joinRandomTokens(std::mt19937& generator, std::span<const std::string_view> tokens, unsigned maxCount)
{
    std::string text;
    for (auto count = 1 + (generator() % maxCount); count > 0; --count)
        text += tokens[generator() % tokens.size()];
    return text;
}

TEST(NamePatternTest, AgreesWithStdRegexAndPatternFilter)
{
    using namespace std::literals;
    constexpr std::array kPatternTokens = {
        "a"sv,      "B"sv,    "1"sv,      "."sv,       ".*"sv,        R"(\s)"sv,      R"(\S)"sv,  R"(\d+)"sv, R"(\w)"sv,
        R"(\W)"sv,  "[^a]"sv, "[a-c-]"sv, "[^]"sv,     R"([\s1])"sv,  R"([\b])"sv,    "(a|B1)"sv, "(?:a)?"sv, "a{2}"sv,
        "B{01,}"sv, "\xc9"sv, "\xe9"sv,   R"(\xe9)"sv, R"(\u0061)"sv, R"(\_)"sv,      R"(\-)"sv,  R"(\z)"sv,  "|"sv,
        "^"sv,      "$"sv,    R"(\b)"sv,  "]"sv,       "a*?"sv,       "[[:upper:]]"sv};
    constexpr std::array kNameTokens = {"a"sv, "a"sv,  "B"sv,  "b"sv,  "1"sv,    "_"sv,    "-"sv,  "z"sv,
                                        "]"sv, "\n"sv, "\r"sv, "\v"sv, "\xc9"sv, "\xe9"sv, "\0"sv, "\b"sv};
    std::mt19937 generator(1);
    std::vector<std::string> patterns(400);
    std::vector<std::string> translations;
    for (std::string& pattern : patterns) {
        pattern = joinRandomTokens(generator, kPatternTokens, 3);
        translations.push_back(ibm_z::translateEcmaScriptToRe2(pattern));
    }
    std::vector<std::string> names(300);
    std::ranges::generate(names, [&] { return joinRandomTokens(generator, kNameTokens, 3); });

    const PatternFilter filter(translations);
    int matchCount = 0;
    for (int index = 0; const std::string& text : patterns) {
        const ibm_z::NamePattern pattern(text);
        const std::regex reference(text);
        for (const std::string& name : names) {
            const bool expected = std::regex_match(name, reference);
            ASSERT_EQ(pattern.matches(name), expected) << text << " on " << testing::PrintToString(name);
            ASSERT_TRUE(!expected || std::ranges::contains(filter.findCandidates(name), index)) << text;
            matchCount += expected ? 1 : 0;
        }
        ++index;
    }
    EXPECT_GT(matchCount, 1000);
}

TEST(NamePatternTest, ErrorNamesUnsupportedConstruct)
{
    const std::vector<std::pair<std::string, std::string>> expectedErrors = {
        {"(?!a).*", "lookahead"}, {"(?=a).*", "lookahead"},       {R"((a)\1)", "backreference"},
        {"(?i)a", "(?i"},         {"a{2000}", "repetition size"}, {"a{,2}", "repetition size"},
        {"[[.a.]]", "collating"}, {"[a", "character class"},      {R"(\u20ac)", "20ac"}};
    for (const auto& [pattern, expected] : expectedErrors)
        EXPECT_THAT(captureErrorMessage([&] { const ibm_z::NamePattern compiledPattern(pattern); }),
                    testing::HasSubstr(expected))
            << pattern;
}

} // namespace
} // namespace placelens::test
