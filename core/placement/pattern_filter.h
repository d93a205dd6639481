#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace placelens {

/// Prefilters many regular expressions against a text, by the substrings that each one requires. Query time depends on
/// the text length and the result size, not on the number of patterns.
class PatternFilter
{
public:
    /// `patterns` are in RE2's syntax, over bytes.
    explicit PatternFilter(std::span<const std::string> patterns);
    ~PatternFilter();

    /// The indices of a superset of the patterns that match `text`.
    std::vector<int> findCandidates(std::string_view text) const;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace placelens
