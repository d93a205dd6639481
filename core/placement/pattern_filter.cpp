#include "core/placement/pattern_filter.h"

#include "core/base/error.h"

#include <absl/strings/ascii.h>
#include <re2/filtered_re2.h>
#include <re2/set.h>

namespace placelens {
namespace {

// FilteredRE2 recurses over nested groups. A longer pattern is a candidate for every text.
constexpr std::size_t kMaxFilteredPatternBytes = 4096;

RE2::Options makeFilterOptions()
{
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    options.set_never_capture(true);
    return options;
}

RE2::Options makeSubstringOptions()
{
    RE2::Options options = makeFilterOptions();
    options.set_literal(true);
    options.set_max_mem(std::int64_t{1} << 30);
    return options;
}

} // namespace

// One RE2::Set of the whole patterns would be quadratic: each state of its automaton holds every leading ".*".
struct PatternFilter::State
{
    re2::FilteredRE2 filter{1};
    RE2::Set substrings{makeSubstringOptions(), RE2::UNANCHORED};
};

PatternFilter::PatternFilter(std::span<const std::string> patterns)
    : m_state(std::make_unique<State>())
{
    if (patterns.empty())
        return;
    const RE2::Options options = makeFilterOptions();
    for (const std::string& pattern : patterns) {
        int index = 0;
        if (pattern.size() > kMaxFilteredPatternBytes || m_state->filter.Add(pattern, options, &index) != RE2::NoError)
            m_state->filter.Add(".*", options, &index);
    }
    std::vector<std::string> substrings;
    m_state->filter.Compile(&substrings);
    for (const std::string& substring : substrings)
        m_state->substrings.Add(substring, nullptr);
    if (!m_state->substrings.Compile())
        throw Error("the {} patterns need more than 1 GiB to match. Use fewer or shorter patterns.", patterns.size());
}

PatternFilter::~PatternFilter() = default;

std::vector<int> PatternFilter::findCandidates(std::string_view text) const
{
    std::vector<int> candidates;
    if (m_state->filter.NumRegexps() == 0)
        return candidates;
    std::vector<int> substrings;
    m_state->substrings.Match(absl::AsciiStrToLower(text), &substrings); // FilteredRE2's substrings are in lower case.
    m_state->filter.AllPotentials(substrings, &candidates);
    return candidates;
}

} // namespace placelens
