#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace placelens {

/// Invalid input or a failed run. The user-facing message states the cause and, if there is one, the remedy. The CLI
/// and the GUI both display the message, so messages and reports give a flag in this form, which the GUI strips: "Run
/// without verifying (`--verify`)."
class Error : public std::runtime_error
{
public:
    template <typename... Args>
    explicit Error(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...))
    {}
};

/// Returns a user-facing message for `exception`. For an Error, this is what().
std::string describeException(const std::exception& exception);

} // namespace placelens
