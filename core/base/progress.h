#pragma once

#include <exception>
#include <functional>
#include <string_view>

namespace placelens {

/// Thrown by a ProgressCallback to cancel the calling operation.
class CancelledError : public std::exception
{
public:
    const char* what() const noexcept override { return "cancelled"; }
};

/// Called periodically by a long-running operation with the current `stage` and the completed `fraction` of that stage.
using ProgressCallback = std::function<void(std::string_view stage, double fraction)>;

inline void ignoreProgress(std::string_view /*stage*/, double /*fraction*/) {}

} // namespace placelens
