#include "core/base/log.h"

#include "core/base/text.h"

#include <fmt/ranges.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>

namespace placelens {
namespace {

// The process ID distinguishes windows and workers, which share one file.
constexpr auto kLogLinePattern = "[%Y-%m-%d %H:%M:%S.%e] [%P] [%l] %v";
constexpr std::string_view kLogHeaderMarker = "] [info] PlaceLens log, version ";

std::atomic<std::shared_ptr<spdlog::logger>> activeLogger;

spdlog::level::level_enum toSpdlogLevel(LogLevel level)
{
    constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::off};
    return kLevels.at(std::to_underlying(level));
}

class LogSinkAdapter final : public spdlog::sinks::base_sink<std::mutex>
{
public:
    explicit LogSinkAdapter(const LogSink& sink)
        : m_writeLine(sink.writeLine)
    {
        set_level(toSpdlogLevel(sink.minLevel));
    }

protected:
    void sink_it_(const spdlog::details::log_msg& message) override
    {
        spdlog::memory_buf_t line;
        formatter_->format(message, line);
        m_writeLine({line.data(), line.size()});
    }

    void flush_() override {} // A LogSink is unbuffered, so that a crash loses no line.

private:
    std::function<void(std::string_view)> m_writeLine;
};

} // namespace

void startLogging(const std::vector<LogSink>& sinks, std::span<const char* const> commandLine)
{
    if (sinks.empty())
        return;
    const auto logger = std::make_shared<spdlog::logger>("placelens");
    for (const LogSink& sink : sinks)
        logger->sinks().push_back(std::make_shared<LogSinkAdapter>(sink));
    logger->set_pattern(kLogLinePattern);
    logger->set_level(spdlog::level::debug);
    activeLogger = logger;
    detail::minLogLevel = std::ranges::min_element(sinks, {}, &LogSink::minLevel)->minLevel;
    logInfo("PlaceLens log, version {}: {}", PLACELENS_VERSION, fmt::to_string(fmt::join(commandLine, " ")));
}

bool startsWithLogHeader(std::string_view text)
{
    return text.starts_with('[') && text.substr(0, text.find('\n')).contains(kLogHeaderMarker);
}

void detail::writeLogMessage(LogLevel level, fmt::string_view format, fmt::format_args args)
{
    const std::string message = escapeUnprintable(fmt::vformat(format, args));
    if (const auto logger = activeLogger.load())
        logger->log(spdlog::source_loc(), toSpdlogLevel(level), spdlog::string_view_t(message));
}

std::string LogTimer::formatElapsedTime() const
{
    return formatTime(std::chrono::steady_clock::now() - m_startTime);
}

} // namespace placelens
