#pragma once

#include <fmt/base.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Users attach logs to bug reports, so a message must not contain weights or tensor values. Every message passes
// through escapeUnprintable(), so names from a model are safe to log.

namespace placelens {

enum class LogLevel : std::uint8_t { Debug, Info, Warning, Off };

struct LogSink
{
    /// Receives one line, including its newline. Calls are serialized, but may come from any thread.
    std::function<void(std::string_view line)> writeLine;
    LogLevel minLevel = LogLevel::Debug;
};

/// Sends subsequent messages to `sinks`, starting with a header of the version and `commandLine`. Logging is off before
/// this call, and if `sinks` is empty.
void startLogging(const std::vector<LogSink>& sinks, std::span<const char* const> commandLine);

/// Whether the first line of `text` is the header that startLogging() writes.
bool startsWithLogHeader(std::string_view text);

namespace detail {

inline std::atomic<LogLevel> minLogLevel = LogLevel::Off;

void writeLogMessage(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void logMessageIfEnabled(LogLevel level, fmt::string_view format, const Args&... args)
{
    if (level >= minLogLevel.load(std::memory_order_relaxed))
        writeLogMessage(level, format, fmt::make_format_args(args...));
}

} // namespace detail

template <typename... Args>
void logDebug(fmt::format_string<const Args&...> format, const Args&... args)
{
    detail::logMessageIfEnabled(LogLevel::Debug, format.get(), args...);
}

template <typename... Args>
void logInfo(fmt::format_string<const Args&...> format, const Args&... args)
{
    detail::logMessageIfEnabled(LogLevel::Info, format.get(), args...);
}

template <typename... Args>
void logWarning(fmt::format_string<const Args&...> format, const Args&... args)
{
    detail::logMessageIfEnabled(LogLevel::Warning, format.get(), args...);
}

/// Measures the wall time since its construction, for a log message.
class LogTimer
{
public:
    std::string formatElapsedTime() const;

private:
    std::chrono::steady_clock::time_point m_startTime = std::chrono::steady_clock::now();
};

} // namespace placelens
